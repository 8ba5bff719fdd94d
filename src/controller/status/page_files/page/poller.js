// Keeps one view's data fresh, and knows how old it is. A reading is whole or is thrown away, so all
// that is on the screen has one age. The last reading of each recent view is kept, to be shown as old
// during an outage. A hidden tab asks for nothing, and slow answers are asked for less often.
import { href } from "./address.js";
import { get, getMetrics } from "./api.js";
import { noteCounters } from "./counters.js";
import { needsToken } from "./trouble.js";

const REST_MS = 2000, LONGEST_REST_MS = 15000, REST_PER_MS_TAKEN = 8;
const PATIENCE_MS = 5000;
const READINGS_KEPT = 20;

async function read(view, address) {
  const startedAt = Date.now();
  const [fleet, metrics, data] = await Promise.all([get("v1/fleet"), getMetrics(), view.load(address)]);
  noteCounters(metrics);
  const tookMs = Date.now() - startedAt;
  const restMs = Math.min(Math.max(REST_MS, REST_PER_MS_TAKEN * tookMs), LONGEST_REST_MS);
  return { fleet, metrics, data, at: startedAt, restMs, dueAt: Date.now() + restMs };
}

export class Poller {
  #readings = new Map();
  #turn = 0;
  #changed; #address; #view; #timer; #error; #borrowed; #askedAt;

  constructor(changed) {
    this.#changed = changed;
    setInterval(() => document.hidden || changed(), 1000);
    document.addEventListener("visibilitychange", () => document.hidden || this.#askIn(0));
  }

  // While only the query has changed, the last reading stands in until the new one comes.
  follow(address, view, delayMs) {
    const isSameSubject = view === this.#view && address.id === this.#address.id;
    this.#borrowed = isSameSubject && !this.#error ? this.#reading() : undefined;
    this.#address = address;
    this.#view = view;
    if (this.#error?.status === 400) this.#error = undefined;
    this.#askIn(delayMs);
  }

  forget() {
    this.#readings.clear();
    this.#borrowed = this.#error = undefined;
  }

  // `data`, `fleet` and `metrics` are undefined while they are unknown.
  state() {
    const reading = this.#reading();
    return { ...reading, address: this.#address, view: this.#view, error: this.#error,
             isBorrowed: Boolean(this.#borrowed), isLate: Date.now() > this.#askedAt + PATIENCE_MS,
             isOld: Boolean(reading) && (Boolean(this.#error) || Date.now() > reading.dueAt + PATIENCE_MS),
             ageSeconds: reading && Math.max(0, Math.floor((Date.now() - reading.at) / 1000)) };
  }

  #key() {
    return href(this.#address.section, this.#address.id, this.#address.query);
  }

  #reading() {
    return this.#borrowed ?? this.#readings.get(this.#key());
  }

  #askIn(delayMs) {
    const turn = ++this.#turn;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#ask(turn), delayMs);
    this.#changed();
  }

  async #ask(turn) {
    this.#askedAt ??= Date.now();
    const { reading, error } = await read(this.#view, this.#address)
      .then((whole) => ({ reading: whole }), (failure) => ({ error: failure }));
    if (turn !== this.#turn) return;
    this.#borrowed = this.#askedAt = undefined;
    this.#error = error;
    if (reading) this.#keep(reading);
    if (needsToken(error)) this.#readings.clear();
    else this.#timer = setTimeout(() => document.hidden || this.#ask(turn), reading?.restMs ?? REST_MS);
    this.#changed();
  }

  #keep(reading) {
    this.#readings.delete(this.#key());
    this.#readings.set(this.#key(), reading);
    if (this.#readings.size > READINGS_KEPT) this.#readings.delete(this.#readings.keys().next().value);
  }
}
