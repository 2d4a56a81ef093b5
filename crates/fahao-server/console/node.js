// The state of the node that serves this page, and of its fleet. One poll of each feeds every view.

/** @import { Fleet, Health, NodeView } from "./types.js" */
/** @import { Reading } from "./poll.js" */
import { getNode, listNodes } from "./api.js";
import { poll } from "./poll.js";
import { WHOLE_NODE, record } from "./rates.js";

const changes = new EventTarget();

/** @type {Reading<NodeView>} */
let reading = {};

export const node = () => reading;

/** @param {Reading<NodeView>} reading */
const isOut = ({ value, error }) => Boolean(error) || value?.stores.some(({ healthy }) => !healthy);

export const refreshNode = poll(getNode, (next) => {
  const isMended = isOut(reading) && !isOut(next);
  reading = next;
  if (!next.error) record([{ name: WHOLE_NODE, status: next.value }]);
  changes.dispatchEvent(new Event("change"));
  if (isMended) changes.dispatchEvent(new Event("mended"));
});

/** @type {Reading<Fleet>} */
let members = {};

export const fleet = () => members;

poll(listNodes, (next) => {
  members = next;
  changes.dispatchEvent(new Event("change"));
});

/** The worse of what this node says of itself and of the fleet. */
export function health() {
  const said = [reading.error ? "failing" : reading.value?.health, members.error ? undefined : members.value?.health];
  return /** @type {Health[]} */ (["failing", "warning", "ok"]).find((health) => said.includes(health));
}

/** @type {(listener: () => void, signal?: AbortSignal) => void} */
export const onNode = (listener, signal) => changes.addEventListener("change", listener, { signal });

/**
 * When the node and all its stores answer again.
 * @type {(listener: () => void, signal?: AbortSignal) => void}
 */
export const onMended = (listener, signal) => changes.addEventListener("mended", listener, { signal });
