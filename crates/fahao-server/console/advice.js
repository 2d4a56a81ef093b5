// What each cause of a trouble is called, and what to do about it on these pages.

import { t } from "./language.js";

/**
 * By topic.
 * @type {Record<string, [heading: string, advice?: string]>}
 */
export const CAUSES = {
  store_down: [t("A store is down"), t("Bring the store back, and do not restart nodes meanwhile: that throws away the IDs that they hold.")],
  store_recovering: [t("A store is recovering"), t("It opens by itself within seconds. Keep the nodes running.")],
  store_held: [t("A store is closed"), t("Keep the nodes running. The page Recoveries says why, and reopens it.")],
  witness_down: [t("The witness is down"), t("Bring it back. Until then ledgers fail, and counters do at their ceilings.")],
  counter_held: [t("A counter has lost grants"), t("Advance it on its page, by a margin above all that other nodes may have reserved.")],
  ledger_stopped: [t("A ledger has stopped"), t("Find the last number that your applications were given, and resume it on its page.")],
  exhausted: [t("No IDs are left"), t("If your columns hold more, raise its last number or widen its format on its page. Otherwise move its callers to a wider sequence.")],
  near_end: [t("Nearing its end"), t("Before it ends, raise its last number or widen its format on its page, or move its callers to a wider sequence.")],
  no_worker: [t("No worker number is free"), t("Its page shows who holds them, and until when. If nodes come and go, set release_on_stop or shorten outage_budget.")],
  settings: [t("The node's settings do not fit"), t("Change this node's configuration as it says below, and restart it.")],
  clock: [t("Check the clock"), t("No ID repeats, but times in IDs are off. Fix the host's time service. If the clock is right, accept it on the page Recoveries.")],
  skip: [t("New keys begin above their start"), t("Once no earlier key can come back, lift the skip on its page.")],
  sharing: [t("Not shared with other nodes"), t("Nodes with stores of their own repeat each other's IDs. Run only this node, or give all of them one store.")],
  zone: [t("Dates are in UTC"), t("A zone cannot be changed later. For local dates give one, such as Asia/Shanghai.")],
  stopping: [t("Stopping"), t("Use another node.")],
  silent: [t("Silent"), t("Check its process, and its way to the store.")],
  other: [t("Cannot be served"), t("The node gives the reason below.")],
  concealed: [t("Private sequences")],
};
