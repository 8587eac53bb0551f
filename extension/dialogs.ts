import type { ExtensionContext } from "@mariozechner/pi-coding-agent";

/** Takes turns at Pi's dialogs, and knows whether the session is parked on one. */
export class Dialogs {
  private last: Promise<unknown> = Promise.resolve();
  private isShowingOwn = false;
  private isConfirming = false;
  private isOtherOpen = false;

  constructor(
    private readonly ctx: Pick<ExtensionContext, "ui">,
    private readonly changed: () => void,
  ) {}

  /** Parley's own picker does not count, since the person who opened it is there. */
  get isOpen(): boolean {
    return this.isConfirming || this.isOtherOpen;
  }

  /** For Pi's `ui_prompt_start` and `ui_prompt_end`. */
  announced(isOpen: boolean): void {
    this.isOtherOpen = isOpen && !this.isShowingOwn;
  }

  /** Pi shows one dialog at a time, and never answers one that another has replaced. */
  inTurn<T>(showDialog: () => Promise<T>): Promise<T> {
    const answer = this.last.then(async () => {
      this.isShowingOwn = true;
      try {
        return await showDialog();
      } finally {
        this.isShowingOwn = false;
      }
    });
    this.last = answer.catch(() => {});
    return answer;
  }

  confirm(title: string, text: string, signal: AbortSignal): Promise<boolean> {
    return this.inTurn(async () => {
      if (signal.aborted) return false;
      this.setConfirming(true);
      return this.ctx.ui.confirm(title, text, { signal }).finally(() => this.setConfirming(false));
    });
  }

  private setConfirming(isConfirming: boolean): void {
    this.isConfirming = isConfirming;
    this.changed();
  }
}
