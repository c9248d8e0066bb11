// The parts of ../report.rs that the page reads. Types only: the browser never loads this file.

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} user
 * @property {string} role
 * @property {number} time_ms
 * @property {boolean} sealed
 * @property {{hash: string, loaded_at: string, error: ?string}} config
 * @property {Backend[]} backends
 * @property {number} functions
 * @property {number} drift_total
 * @property {Finding[]} drift
 * @property {Finding[]} ejected
 */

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
 */

/** @typedef {{name: string, namespace: string}} FunctionId */
/** @typedef {FunctionId & {revisions: number, copies: Copy[]}} Listed */
/** @typedef {{backend: string, state: string, replicas: number, available: number}} Copy */

/**
 * @typedef {object} Finding
 * @property {string} namespace
 * @property {string} function
 * @property {?string} revision
 * @property {?string} backend
 * @property {string} kind
 * @property {string} detail
 */

/**
 * @typedef {object} Explanation
 * @property {boolean} deployed
 * @property {Record<string, string>} annotations
 * @property {{namespace: ?string, backends: ?string, revisions: ?string}} routes
 * @property {string} strategy
 * @property {string} copies
 * @property {{name: string, kept: boolean, reason: string, state: ?string}[]} backends
 * @property {{revision: ?string, share: number, backends: string[]}[]} calls
 * @property {?string} refusal
 */

/**
 * @typedef {object} Revision
 * @property {string} revision
 * @property {string} image
 * @property {?string} deployed_at
 * @property {boolean} ready
 * @property {Copy[]} copies
 * @property {string[]} aliases
 * @property {number} share
 * @property {boolean} canary
 * @property {number} calls
 * @property {number} errors
 */

export {};
