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
  schemaFault?: string;
  noLongerServed?: boolean;
};

export type Span = { same?: string; removed?: string; added?: string };
export type Change = { path: string; sentence: string; class: string; before: string; after: string; told?: boolean; words?: Span[] };
export type Finding = { rule: string; severity: string; path: string; message: string; excerpt?: string };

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
  standing: string;
  fromRevoked?: boolean;
  versions: { digest: string; ruling: string; revoked?: boolean; served?: boolean; by?: string; at?: string; reason?: string }[];
  noLongerServed?: boolean;
  origin?: { name: string; listed?: boolean; settings?: Mention[]; frees?: Mention[] };
  undeclared?: string[];
  definition?: string;
  schemaFault?: string;
};

export type Mention = { what: string; name: string; where: string; kind: string };
export type Member = { kind: string; name: string; digest: string; was?: string; argument?: string };
export type Section = { members: Member[]; changes: Change[]; findings: Finding[] };

export type Release = {
  digest: string;
  image?: string;
  summary: Record<"new" | "renamed" | "changed" | "noLongerServed" | "gone", Member[]> & { gains: { power: string; members: Member[] }[] };
  unmatched: (Mention & { near?: string })[] | null;
  sections: Section[];
  reviews: Review[];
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

export type Vote = { by: string; roles: string[] | null; approves: boolean; at: string; reason?: string };

export type Approval = Subject & {
  roles: string[];
  missing?: string[];
  decisions: Vote[] | null;
  created: string;
  expires: string;
  usedBy?: string;
  repeats?: { id: string; started: string; state: string };
  outdated?: string;
  barred?: string;
};

export type Run = Subject & { started: string; cause?: string; approval?: string };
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
  event: string;
  decisionId?: string;
  config?: string;
  setting?: string;
  names?: string[];
  traceId?: string;
  detail?: string;
  outcome?: string;
  durationMs?: number;
  approval?: string;
  approvers?: string[];
  changes?: string[];
  contract?: string;
  digest?: string;
};

export type Filter = Partial<Record<"Event" | "Verdict" | "Reason" | "Caller" | "Tool" | "Server" | "ID" | "DecisionID" | "Since" | "Until", string>> & { Limit?: number };
export type Cursor = { time: string };
type Findings = { records: AuditRecord[]; next?: Cursor; chart?: Bucket[]; replicas: number; silent: number };

type Ruling = { in: Key & { digest: string; image: string; version?: string; contract?: string; standing: string; reason: string }; out: Row };
type SetRuling = { in: { server: string; digest: string; except: string[]; reason: string }; out: Key[] };
type Target = { id: string; reason?: string };

/** Each operation's input and output. */
export type Ops = {
  "session/open": { in: {}; out: { token: string } };
  "session/provider": { in: {}; out: { host?: string; page?: string } };
  "session/begin": { in: { secret: string }; out: string };
  "session/finish": { in: { secret: string; state: string; code: string }; out: { token: string } };
  "session/close": { in: {}; out: {} };
  "operators/self": { in: {}; out: Operator };
  "review/overview": { in: { revision: string }; out: Omit<Overview, "pins"> & { pins: Row[] | null } };
  "review/show": { in: { server: string }; out: Release };
  "review/approve": SetRuling;
  "review/reject": SetRuling;
  "pins/diff": { in: Key; out: Review };
  "pins/history": { in: Key; out: PinEvent[] };
  "pins/approve": Ruling;
  "pins/reject": Ruling;
  "pins/revoke": Ruling;
  "approvals/show": { in: Target; out: Approval & { argumentsText: string; description?: string } };
  "approvals/approve": { in: Target; out: Approval };
  "approvals/deny": { in: Target; out: Approval };
  "calls/inspect": { in: Target; out: Run & { description?: string; request?: Approval; argumentsText?: string; withheld?: boolean } };
  "calls/clear": { in: Target; out: Run };
  "audit/search": { in: { filter: Filter; after?: Cursor; chart?: { minutes: number; count: number } }; out: Findings };
};

export type Child = Node | string | false | null | undefined;

/** One of the page's tabs. It is told when it comes into view, and when the address or the overview changes. */
export type View = { element: HTMLElement; enter(): void; navigate(): void; update(): void; move?(step: number): void; leave?(): void };

/** What is shown beside the queue. It is a snapshot: `stale` says that the overview has moved on. */
export type Detail = {
  element: HTMLElement;
  stale(): boolean;
  /** For a release, the definitions that were in it, and the names that the reader has left out. */
  seen?: Set<string>;
  except?: Set<string>;
};
