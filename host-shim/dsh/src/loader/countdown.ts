/** A time budget that is spent only while nothing holds it. It starts held, once. */
export class Countdown {
  readonly #expire: () => void;
  #leftMs: number;
  #holds = 1;
  #startedAt = 0;
  #timer?: NodeJS.Timeout;

  constructor(ms: number, expire: () => void) {
    this.#leftMs = ms;
    this.#expire = expire;
  }

  hold(): void {
    if (this.#holds++ > 0) return;
    clearTimeout(this.#timer);
    this.#leftMs -= performance.now() - this.#startedAt;
  }

  release(): void {
    if (--this.#holds > 0) return;
    this.#startedAt = performance.now();
    if (this.#leftMs > 0) this.#timer = setTimeout(this.#expire, this.#leftMs);
    else this.#expire();
  }
}
