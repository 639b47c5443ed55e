// The admin API's JSON, as far as the page reads it. Only the type checker loads this file.

export type Key = { server: string; kind: string; name: string };
export type Operator = { name: string; roles: string[] | null };

export type Row = Key & {
  state: string;
  observed: string;
  permissionClass?: string;
  flags?: string[];
  summary?: string;
  changes?: number;
  severity?: string;
};

export type Span = { same?: string; removed?: string; added?: string };
export type Change = { path: string; sentence: string; class: string; before: string; after: string; told?: boolean; words?: Span[] };
export type Finding = { rule: string; severity: string; path: string; message: string; excerpt?: string };

export type Mention = { what: string; name: string; where: string };

export type Review = Key & {
  state: string;
  from?: string;
  to: string;
  image?: string;
  version?: string;
  contract?: string;
  imageOnly?: boolean;
  varies?: { path: string; pattern: string }[];
  changes: Change[];
  findings: Finding[];
  diff: string;
  flag?: string;
  definition?: string;
  schemaFault?: string;
  noLongerServed?: boolean;
  origin?: { name: string; frees?: Mention[] };
};

export type PinEvent = { action: string; digest?: string; by: string; at: string; reason?: string; changes?: string[] };
export type Caller = { user?: string; agent?: string; tenant?: string };

export type Subject = {
  id: string;
  server: string;
  tool: string;
  state: string;
  caller: Caller;
  contract?: string;
  permissionClass?: string;
  sideEffects?: string[];
  rollback?: string;
};

export type Vote = { by: string; roles: string[] | null; reason?: string };
export type Approval = Subject & { roles: string[]; missing?: string[]; decisions: Vote[] | null; created: string; expires: string };
export type Run = Subject & { started: string };
export type Overview = { revision: string; pins: Row[]; approvals: Approval[]; calls: Run[] };
export type Bucket = { start: string; allowed: number; denied: number; wouldDeny: number };

export type AuditRecord = Caller & {
  time: string;
  server?: string;
  tool?: string;
  method?: string;
  decision?: string;
  reason?: string;
  action?: string;
  to?: string;
  operator?: string;
  note?: string;
  count?: number;
};

type Ruling = { in: Key & { digest: string; image: string; version?: string; contract?: string; reason: string }; out: Row };
type SetRuling = { in: { server: string; digest: string; reason: string }; out: Key[] };
type Target = { id: string; reason?: string };

/** Each operation's input and output. */
export type Ops = {
  "session/open": { in: {}; out: { token: string } };
  "session/close": { in: {}; out: {} };
  "operators/self": { in: {}; out: Operator };
  "review/overview": { in: { revision: string }; out: Omit<Overview, "pins"> & { pins: Row[] | null } };
  "review/show": { in: { server: string }; out: { digest: string; image?: string; reviews: Review[]; unmatched: Mention[] } };
  "review/approve": SetRuling;
  "review/reject": SetRuling;
  "pins/diff": { in: Key; out: Review };
  "pins/history": { in: Key; out: PinEvent[] };
  "pins/approve": Ruling;
  "pins/reject": Ruling;
  "pins/revoke": Ruling;
  "approvals/show": { in: Target; out: Approval & { argumentsText: string } };
  "approvals/approve": { in: Target; out: Approval };
  "approvals/deny": { in: Target; out: Approval };
  "calls/clear": { in: Target; out: Run };
  "audit/tail": { in: { event: string; since: string; limit: number }; out: AuditRecord[] };
  "audit/activity": { in: { minutes: number; count: number }; out: Bucket[] };
};

export type Child = Node | string | false | null | undefined;

/** One of the page's tabs. It is told when the address or the overview changes. */
export type View = { element: HTMLElement; navigate?(): void; update(): void; move?(step: number): void };

/** What is shown beside the queue. It is a snapshot: `stale` says that the overview has moved on. */
export type Detail = { element: HTMLElement; stale(): boolean };
