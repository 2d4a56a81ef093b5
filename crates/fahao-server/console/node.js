// The state of the node that serves this page. One poll feeds every view.

/** @import { NodeView } from "./types.js" */
/** @import { Reading } from "./poll.js" */
import { getNode } from "./api.js";
import { poll } from "./poll.js";

const changes = new EventTarget();

/** @type {Reading<NodeView>} */
let reading = {};

export const node = () => reading;

export const refreshNode = poll(getNode, (next) => {
  reading = next;
  changes.dispatchEvent(new Event("change"));
});

/**
 * @param {() => void} listener
 * @param {AbortSignal} [signal]
 */
export function onNode(listener, signal) {
  changes.addEventListener("change", listener, { signal });
}
