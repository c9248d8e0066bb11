// Every function, with its rates and what is wrong with it, kept up to date.

import { describe, getJson, getText, onReturn, poll } from "./api.js";
import { Meter } from "./meter.js";

/** @import { Rate } from "./meter.js" */
/** @import { FunctionId, Listed, Status, TrafficReport } from "./report.js" */

/** @typedef {Listed & {rate: ?Rate}} Entry */

const LIST_REST_MS = 3000;
const RATES_REST_MS = 2000;
const TIMEOUT_MS = 60_000;

/** A list that takes longer than this to come is said not to be current. */
const PATIENCE_MS = 5000;

/** @type {Rate} */
const IDLE = { calls: 0, errors: 0, latency: null };

export const catalogue = {
  /** `null` until a list has come. @type {?Entry[]} */
  entries: null,
  /** Why the list is not current. */
  doubt: "",
  /** Why there are no rates. */
  ratesDoubt: "",
  /** The backends that had not been read when the list was asked for. @type {?string[]} */
  unread: null,
};

/** @type {(() => void)[]} */
const listeners = [];
const meter = new Meter();

/** @type {?Listed[]} */
let functions = null;
let lastBody = "";

/** @type {?string[]} */
let unreadNow = null;
let lastSummary = "";

/** @param {() => void} listener */
export const onChange = (listener) => void listeners.push(listener);

/** @param {FunctionId} id */
export const fullName = ({ name, namespace }) => `${name}.${namespace}`;

/** @param {Listed} listed */
export const isTroubled = ({ attention }) => Boolean(attention?.length);

/** @param {Listed} listed */
export const isFailing = ({ attention }) => attention?.[0].kind === "failing";

function publish() {
  const rates = meter.rates();
  /** @param {Listed} listed @returns {Entry} */
  const entry = (listed) => {
    // The federator leaves out the functions that nobody has called.
    const rate = rates?.get(fullName(listed));
    return { ...listed, rate: rates && rate === undefined ? IDLE : (rate ?? null) };
  };
  catalogue.entries = functions && functions.map(entry);
  for (const listener of listeners) listener();
}

/** @param {string} doubt */
function setDoubt(doubt) {
  catalogue.doubt = doubt;
  publish();
}

async function loadList() {
  const unread = unreadNow;
  const waiting = setTimeout(() => setDoubt("The federator is slow to answer."), PATIENCE_MS);
  try {
    const body = await getText("functions", TIMEOUT_MS);
    if (body !== lastBody) functions = JSON.parse(body);
    lastBody = body;
    catalogue.unread = unread;
    setDoubt("");
    return true;
  } catch (error) {
    setDoubt(describe(error));
    return false;
  } finally {
    clearTimeout(waiting);
  }
}

async function loadRates() {
  try {
    /** @type {TrafficReport} */
    const { process, time_ms, functions } = await getJson("traffic");
    meter.record({ process, time: time_ms, tallies: new Map(Object.entries(functions)) });
    catalogue.ratesDoubt = "";
  } catch (error) {
    catalogue.ratesDoubt = describe(error);
    meter.forget();
  }
  publish();
  return !catalogue.ratesDoubt;
}

onReturn(publish);
const loadListNow = poll(loadList, LIST_REST_MS);
poll(loadRates, RATES_REST_MS);

/** Fetches the list early if the status says that it has changed.
 * @param {?Status} status `null` if the federator has not answered. */
export function followStatus(status) {
  const states = status?.backends.map(({ health, unread }) => [health, unread]);
  const titles = status?.problems?.map(({ title }) => title);
  const summary = JSON.stringify([status?.config.hash, status?.functions, states, titles]);
  unreadNow = status && status.backends.filter(({ unread }) => unread).map(({ name }) => name);
  if (status && summary !== lastSummary) loadListNow();
  lastSummary = summary;
}
