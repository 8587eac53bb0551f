import { setImmediate as nextTurn } from "node:timers/promises";

const SLICE_MS = 15;

/** Lets long synchronous work pause often enough for a terminal to keep drawing. */
export class TimeSlice {
  private start = performance.now();

  get isOver(): boolean {
    return performance.now() - this.start >= SLICE_MS;
  }

  async next(): Promise<void> {
    await nextTurn();
    this.start = performance.now();
  }
}
