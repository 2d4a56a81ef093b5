// The parts of /openapi.json that the console reads. Only the type checker loads this file.

/** A whole number that may not fit a double. */
export type Big = string;
export type Kind = "segment" | "strict" | "ledger" | "snowflake" | "uuid";
export type Definition = Record<string, unknown>;

export type Health = "ok" | "warning" | "failing";

export interface Ailment {
  topic: string;
  health: Health;
  count: number;
}

export interface Trouble {
  code?: string;
  topic: string;
  sequence?: string;
  detail: string;
}

export interface Store {
  name: string;
  address: string;
  healthy: boolean;
  closed: boolean;
  witnessed: boolean;
  skew_ms?: number;
}

export interface Lowest {
  sequence: string;
  value: number;
}

export interface NodeView {
  name: string;
  label: string;
  version: string;
  uptime_seconds: number;
  health: Health;
  causes: Ailment[];
  ready: boolean;
  sequences_in_use: number;
  sequences_failing: number;
  concealed: { sequences: number; errors: number; warnings: number };
  rate: number;
  shortest_runway?: Lowest;
  least_headroom?: Lowest;
  clock_lead_ms: number;
  clock_steps_back: number;
  clock_steps_forward: number;
  slot_rewinds: number;
  witness?: Store | null;
  stores: Store[];
  troubles: Trouble[];
}

export interface BitField {
  name: string;
  bits: number;
}

export interface Capacity {
  quota?: string;
  ids?: Big;
  ends_at?: string;
  workers?: number;
  datacenters?: number;
  ids_per_second_per_worker?: number;
  fields?: BitField[];
}

export interface HeldRange {
  first: Big;
  last: Big;
  stride: number;
  left: Big;
  period?: string;
}

export interface Status {
  issued: Big;
  rate: number;
  failing: boolean;
  waits: number;
  held?: Big;
  runway_seconds?: number;
  headroom?: number;
  ends_in_seconds?: number;
  ranges?: HeldRange[];
  worker?: number;
  lead_ms?: number;
  free_slots?: number;
}

export interface Counter {
  store: string;
  offset: number;
  value?: Big;
  period?: string;
  ceiling?: Big;
  spent: boolean;
  trouble?: Trouble;
}

export interface Slot {
  datacenter: number;
  worker: number;
  holder: string;
  mine: boolean;
  free: boolean;
  reported_at: string;
  skew_ms?: number;
  seconds_left: number;
}

export interface Sequence {
  name: string;
  kind: Kind;
  description?: string;
  access?: "open" | "token";
  stride?: number;
  stripes?: Record<string, number>;
  cached?: boolean;
  keyed?: boolean;
  version?: number;
  encoding?: string;
  scramble?: object;
  format?: string;
  reset?: string;
  shard_bits?: number;
  workers?: string | { leaf: string };
  moving_to?: string;
  revision: string;
  origin: string;
  retired: boolean;
  capacity: Capacity;
  concealed: boolean;
  troubles: Trouble[];
  status?: Status;
  counters?: Counter[];
  slots?: Slot[];
}

export interface SequencePage {
  sequences: Sequence[];
  next?: string;
  partial: boolean;
}

export interface Decoded {
  id: string;
  unix_ms?: number;
  time?: string;
  datacenter?: number;
  worker?: number;
  sequence?: number;
  counter?: Big;
  period?: string;
  key?: string;
  shard?: number;
  version?: number;
  prefix?: string;
  uuid?: string;
}

export interface Preview {
  ids: string[];
  capacity: Capacity;
  troubles: Trouble[];
}

export type Role = "read" | "draw" | "write" | "admin";

export interface Rights {
  name: string;
  role: Role;
  sequences: string[];
  expires?: string;
  quota?: string;
}

export interface Token extends Rights {
  admin: boolean;
  created: string;
  last_used?: string;
  token?: string;
}

export interface AuditEvent {
  time: string;
  by: string;
  address?: string;
  action: string;
  sequence?: string;
  key?: string;
  subject?: string;
  changes: { key: string; from: unknown; to: unknown }[];
  failed?: string;
}

export interface Advanced {
  floor: Big;
  note?: string;
  unreached?: string[];
}

export interface Member {
  name: string;
  state: "up" | "silent" | "left";
  health: Health | null;
  causes: Ailment[];
  address: string | null;
  version: string;
  last_seen: string;
  rate: number;
}

export interface Fleet {
  health: Health;
  nodes: Member[];
  partial_rates: boolean;
}

export interface Skip {
  sequence: string;
  by: Big | null;
}

export type Cause = "server_changed" | "table_rebuilt" | "writes_lost" | "node_returned" | "two_primaries" | "nodes_gone" | "witness" | "upgrade" | "operator";

export type Refusal = "restored" | "long_loss" | "two_primaries" | "closed" | "loading" | "forking" | "copying" | "sealed";

export interface Recovery {
  store: string;
  number: number;
  closed: string;
  ended: string;
  cause: Cause;
  outcome: "exact" | "skip" | "refused";
  refusal: Refusal | null;
  lost_ms: number;
  answered: string[];
  missing: string[];
  unnamed: number;
  counters_skipped: number;
  counters_refused: number;
  sequences: Skip[];
}

export interface ClosedStore {
  store: string;
  waits_for: "nodes" | "verdict" | "operator";
  refusal?: Refusal;
  since?: string;
  cause?: Cause;
  missing: string[];
}

export interface Reopening {
  refused?: string;
  whole_until?: string;
  nodes: string[];
  silent: string[];
  counters: number;
  sequences: Skip[];
}

export interface ClockAccepted {
  time: string;
  sequences: string[];
  skipped: { code: string; sequence: string; detail: string }[];
}

export interface Entry {
  ref: string | null;
  key?: string;
  id: string;
  state: "issued" | "void";
  time: string;
  date?: string;
  zone?: string;
  period?: string;
  voided?: string;
  reason?: string;
  imported?: boolean;
  erased?: boolean;
}

export interface PeriodSummary {
  key?: string;
  period: string | null;
  first: Big;
  last: Big;
  issued: number;
  void: number;
  holes?: number;
  closed?: boolean;
}
