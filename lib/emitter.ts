/** One typed event. Listeners must not throw. */
export class Emitter<T> {
  private readonly listeners = new Set<(value: T) => void>();

  get hasListeners(): boolean {
    return this.listeners.size > 0;
  }

  /** Returns the function that stops listening. */
  listen(listener: (value: T) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  emit(value: T): void {
    for (const listener of this.listeners) listener(value);
  }
}
