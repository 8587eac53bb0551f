import { type FSWatcher, watch } from "node:fs";

/** Long enough for an `rm -r` to finish, and shorter than the start of another broker. */
const SETTLE_MS = 30;

/** Calls back after entries of a directory have been deleted or renamed. The kernel reports that, so nothing polls. */
export class DeletionWatch {
  private watcher: FSWatcher | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly dir: string,
    private readonly onChange: () => void,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Call it again when the directory has been made anew. */
  start(): void {
    this.watcher?.close();
    try {
      this.watcher = watch(this.dir, (event) => event === "rename" && this.settle()).on("error", () => this.settle());
    } catch (error) {
      this.onError(error);
    }
  }

  private settle(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(this.onChange, SETTLE_MS);
  }
}
