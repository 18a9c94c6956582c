/** Admits work in order of arrival: shared work together, exclusive work alone. */
export class Turnstile {
  /** Settles when everything admitted so far has. */
  #all: Promise<unknown> = Promise.resolve();
  /** Settles when the latest exclusive work has. */
  #exclusive: Promise<unknown> = Promise.resolve();

  run<T>(isShared: boolean, work: () => Promise<T>): Promise<T> {
    const result = (isShared ? this.#exclusive : this.#all).then(work);
    this.#all = Promise.allSettled([this.#all, result]).then(() => undefined);
    if (!isShared) this.#exclusive = this.#all;
    return result;
  }
}
