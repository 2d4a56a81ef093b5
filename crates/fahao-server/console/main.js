// The frame around every page: which page is shown, which node it describes, and who is signed in.

/** @import { Child } from "./dom.js" */
import { createPage } from "./create.js";
import { decodePage } from "./decode.js";
import { byId, fill, h, patch } from "./dom.js";
import { instant, plural } from "./format.js";
import { here, href } from "./links.js";
import { node, onNode } from "./node.js";
import { overviewPage } from "./overview.js";
import { sequencePage } from "./sequence.js";
import { onSession, session, setSession } from "./session.js";
import { signIn } from "./sign-in.js";
import { tokensPage } from "./tokens.js";
import { toneOf } from "./troubles.js";
import { badge, state } from "./widgets.js";

/**
 * Makes a page. `signal` ends when the operator leaves it.
 * @typedef {(query: URLSearchParams, signal: AbortSignal) => { title: string, content: Child }} Page
 */

/** @type {Record<string, Page>} */
const PAGES = { "/": overviewPage, "/sequence": sequencePage, "/decode": decodePage, "/new": createPage, "/tokens": tokensPage };

/** @type {Page} */
const missingPage = () => ({
  title: "No such page",
  content: [h("h1", {}, "No such page"), h("p", {}, h("a", { href: href("/") }, "Go to the overview"))],
});

let visit = new AbortController();
let pageTitle = "";

function showPage() {
  visit.abort();
  visit = new AbortController();
  const { path, query } = here();
  const { title, content } = ((path.startsWith("/") && PAGES[path]) || missingPage)(query, visit.signal);
  pageTitle = title;
  fill(byId("page"), content);
  for (const link of byId("nav").querySelectorAll("a")) link.ariaCurrent = link.hash === href(path) ? "page" : null;
  showNode();
}

function focusHeading() {
  const heading = byId("page").querySelector("h1");
  heading?.setAttribute("tabindex", "-1");
  heading?.focus({ preventScroll: true });
}

function showNode() {
  const { value, at, error } = node();
  const troubles = error ? [] : (value?.troubles ?? []);
  const tone = error || value?.ready === false ? "bad" : value ? toneOf(troubles) : "quiet";
  const label = value?.label ?? location.host;
  byId("node").title = `This page describes the node ${label}`;
  patch(byId("node"), state(label, tone), troubles.length > 0 && badge(plural(troubles.length, "trouble"), tone));
  document.title = `${tone === "bad" ? "(!) " : ""}${pageTitle} · ${label} · fahao`;
  document.body.classList.toggle("stale", Boolean(error));
  const since = at ? `What you see is from ${instant(at.toISOString())}. ` : "";
  patch(
    byId("outage"),
    Boolean(error) &&
      h(
        "p",
        { class: "notice bad" },
        h("strong", {}, "This node does not answer. "),
        `${since}Check its process and the network, or open another node's console. This page keeps trying.`,
      ),
  );
}

const showSession = () => fill(byId("session"), session() ? "Sign out" : "Sign in");

byId("skip").addEventListener("click", focusHeading);
byId("session").addEventListener("click", () => {
  if (!session()) return void signIn(false);
  setSession(null);
  // Nothing that the token revealed may stay on the screen.
  showPage();
});
addEventListener("hashchange", () => {
  showPage();
  scrollTo(0, 0);
  focusHeading();
});
onSession(showSession);
onNode(showNode);
showSession();
showPage();
