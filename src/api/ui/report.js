// The parts of ../report/ that the page reads. Types only: the browser never loads this file.

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} user
 * @property {string} role
 * @property {boolean} is_tenant
 * @property {string} process
 * @property {number} time_ms
 * @property {Tally} calls
 * @property {{hash: string, loaded_at: string}} config
 * @property {Backend[]} backends
 * @property {number} functions
 * @property {number} drift_total
 * @property {Finding[]} drift
 * @property {Finding[]} ejected
 * @property {Finding[]} failing
 * @property {Finding[]} unserved
 * @property {Progress[]} releases
 * @property {{functions: Backlog[]}} [queue]
 * @property {Problem[]} [problems]
 */

/**
 * @typedef {object} Backlog
 * @property {string} namespace
 * @property {string} function
 * @property {number} waiting
 * @property {?string} waiting_since
 * @property {number} failed
 * @property {?string} last_failure
 * @property {boolean} is_late
 * @property {boolean} is_failing
 */

/** @typedef {{calls: number, errors: number, seconds: number}} Tally */
/** @typedef {{process: string, time_ms: number, functions: Record<string, Tally>}} TrafficReport */
/** @typedef {{backends: {name: string, health: string, reason: string, inner?: Inner}[]}} Inner */

/** @typedef {{severity: string, about: string, title: string, cause: string, advice: string}} Problem */
/** @typedef {{severity: string, kind: string, text: string, next_step?: string}} Concern */

/**
 * @typedef {object} Secret
 * @property {string} name
 * @property {string} namespace
 * @property {boolean} from_file
 * @property {{backend: string, state: string}[]} copies
 */

/**
 * @typedef {object} Progress
 * @property {string} namespace
 * @property {string} function
 * @property {?string} revision
 * @property {string} state
 * @property {string} detail
 * @property {?Rollout} rollout
 */

/** @typedef {{failed: number, calls: number}} Counts */
/** @typedef {{against: string, steps: number[], step: number, canary: Counts, current: Counts, withdrawn_at?: string}} Rollout */

/**
 * @typedef {object} Backend
 * @property {string} name
 * @property {string} health
 * @property {string} reason
 * @property {string} kind
 * @property {Record<string, string>} labels
 * @property {boolean} drain
 * @property {?number} probe_ms
 * @property {number} inflight
 * @property {?number} max_inflight
 * @property {number} functions
 * @property {?number} max_functions
 * @property {number} calls
 * @property {number} errors
 * @property {number} seconds
 * @property {boolean} unread
 * @property {Inner} [inner]
 */

/** @typedef {{name: string, namespace: string}} FunctionId */
/** @typedef {{tags?: string[], canary?: string, attention?: Concern[]}} Remarks */
/** @typedef {FunctionId & Remarks & {revisions: number, copies: Copy[]}} Listed */
/** @typedef {{backend: string, state: string, replicas: number, available: number}} Copy */

/**
 * @typedef {object} Finding
 * @property {string} namespace
 * @property {string} function
 * @property {?string} revision
 * @property {?string} backend
 * @property {string} kind
 * @property {string} detail
 * @property {string} [next_step]
 */

/**
 * @typedef {object} Explanation
 * @property {Progress} [progress]
 * @property {Record<string, string>} annotations
 * @property {{namespace: ?string, backends: ?string, revisions: ?string, calls: ?string}} routes
 * @property {string} strategy
 * @property {string} copies
 * @property {Candidate[]} backends
 * @property {CallPlan[]} calls
 * @property {CallSettings} call_settings
 * @property {number[]} rules_met
 * @property {?string} call_refusal
 * @property {string[]} troubles
 */

/**
 * @typedef {object} Candidate
 * @property {string} name
 * @property {boolean} kept
 * @property {string} reason
 * @property {?string} state
 * @property {string} [runs]
 * @property {string[]} [overrides]
 */

/**
 * @typedef {object} CallPlan
 * @property {?string} revision
 * @property {number} share
 * @property {string[]} backends
 * @property {Record<string, string>} reasons
 */

/**
 * @typedef {object} CallSettings
 * @property {string[]} rules
 * @property {?string} sticky
 * @property {?string} picker
 * @property {boolean} ignores_pins
 * @property {boolean} private
 * @property {?string} cors
 * @property {?string} limits
 * @property {?string} timeout
 */

/**
 * @typedef {object} Revision
 * @property {string} revision
 * @property {string} backend_name
 * @property {string} image
 * @property {?string} deployed_at
 * @property {boolean} ready
 * @property {Copy[]} copies
 * @property {string[]} aliases
 * @property {number} share
 * @property {boolean} canary
 * @property {boolean} withdrawn
 * @property {number} calls
 * @property {number} errors
 */

export {};
