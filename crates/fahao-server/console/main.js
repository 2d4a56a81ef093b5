// The frame around every page: which page is shown, which node it describes, and who is signed in.

/** @import { Child } from "./dom.js" */
import { codeOf } from "./api.js";
import { auditPage } from "./audit.js";
import { createPage } from "./create.js";
import { decodePage } from "./decode.js";
import { confirmStep } from "./dialog.js";
import { byId, fill, h, patch } from "./dom.js";
import { instant } from "./format.js";
import { language, switchLanguage, t } from "./language.js";
import { here, href } from "./links.js";
import { health, node, onMended, onNode } from "./node.js";
import { overviewPage } from "./overview.js";
import { recoveriesPage } from "./recoveries.js";
import { keepPlace, restorePlace } from "./scroll.js";
import { sequencePage } from "./sequence.js";
import { onSession, session, setSession } from "./session.js";
import { gate, signIn } from "./sign-in.js";
import { allTroubles } from "./summary.js";
import { tokensPage } from "./tokens.js";
import { TONES } from "./troubles.js";
import { keepTyping, restoreTyping } from "./typing.js";
import { badge, state } from "./widgets.js";

/**
 * Makes a page. `signal` ends when the operator leaves it.
 * @typedef {(query: URLSearchParams, signal: AbortSignal) => { title: string, content: Child }} Page
 */

/** @type {Record<string, Page>} */
const PAGES = {
  "/": overviewPage,
  "/sequence": sequencePage,
  "/recoveries": recoveriesPage,
  "/decode": decodePage,
  "/new": createPage,
  "/tokens": tokensPage,
  "/audit": auditPage,
};
const MENU = { "/": t("Overview"), "/recoveries": t("Recoveries"), "/decode": t("Decode"), "/new": t("New sequence"), "/tokens": t("Tokens"), "/audit": t("Audit") };

/** @type {Page} */
const missingPage = () => ({
  title: t("No such page"),
  content: [h("h1", {}, t("No such page")), h("p", {}, h("a", { href: href("/") }, t("Go to the overview")))],
});

/** @type {Page} */
const lockedPage = () => ({ title: t("Sign in"), content: [h("h1", {}, t("Sign in")), gate(t("This node shows nothing without a token"))] });

/** Whether the node has last refused to describe itself to the operator. */
let isLocked = false;
let visit = new AbortController();
let pageTitle = "";

function showPage() {
  keepPlace();
  visit.abort();
  visit = new AbortController();
  const { path, query } = here();
  const { title, content } = (isLocked ? lockedPage : (path.startsWith("/") && PAGES[path]) || missingPage)(query, visit.signal);
  pageTitle = title;
  fill(byId("page"), content);
  restorePlace(visit.signal);
  for (const link of byId("nav").querySelectorAll("a")) link.ariaCurrent = link.hash === href(path) ? "page" : null;
  showNode();
}

function focusHeading() {
  const heading = byId("page").querySelector("h1");
  heading?.setAttribute("tabindex", "-1");
  heading?.focus({ preventScroll: true });
}

/** @returns {void} */
function showNode() {
  if (isLocked !== (codeOf(node().error) === "unauthorized")) {
    isLocked = !isLocked;
    return showPage();
  }
  const { value, at, error } = isLocked ? {} : node();
  const troubles = value && !error ? allTroubles(value) : [];
  const level = isLocked ? undefined : health();
  const tone = level ? TONES[level] : "quiet";
  const label = value?.name ?? location.host;
  byId("node").title = t("This page is served by the node {label}", { label: value?.label ?? label });
  patch(byId("node"), state(label, tone), troubles.length > 0 && badge(t("{count} trouble|{count} troubles", { count: troubles.length }), tone));
  document.title = `${tone === "bad" ? "(!) " : ""}${pageTitle} · ${label} · fahao`;
  document.body.classList.toggle("stale", Boolean(error));
  const since = at && ` ${t("What you see is from {time}.", { time: instant(at.toISOString()) })}`;
  patch(
    byId("outage"),
    Boolean(error) &&
      h(
        "p",
        { class: "notice bad" },
        h("strong", {}, t("This node does not answer.")),
        since,
        " ",
        t("Check its process and the network, or open another node's console. This page keeps trying."),
      ),
  );
}

const showSession = () => fill(byId("session"), session() ? t("Sign out") : t("Sign in"));

document.documentElement.lang = language;
fill(byId("skip"), t("Skip to the content"));
fill(byId("metrics"), t("Metrics"));
byId("nav").ariaLabel = t("Pages");
fill(byId("nav"), Object.entries(MENU).map(([path, label]) => h("a", { href: href(path) }, label)));
fill(byId("language"), language === "en" ? h("span", { lang: "zh-CN" }, "中文") : h("span", { lang: "en" }, "English"));

byId("language").addEventListener("click", async () => {
  const loss = t("The secrets on this page will be gone. Copy them first.");
  if (document.querySelector("[data-token]") && !(await confirmStep(t("Switch the language?"), t("Switch"), loss))) return;
  keepTyping();
  switchLanguage();
});
byId("skip").addEventListener("click", focusHeading);
byId("session").addEventListener("click", () => {
  if (!session()) return void signIn();
  setSession(null);
  // Nothing that the token revealed may stay on the screen.
  showPage();
});
addEventListener("hashchange", () => {
  showPage();
  focusHeading();
});
onSession(showSession);
onNode(showNode);
onMended(() => document.querySelectorAll("[data-outage]").forEach((failure) => failure.remove()));
showSession();
showPage();
restoreTyping(visit.signal);
