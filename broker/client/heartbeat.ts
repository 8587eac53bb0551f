import { Alarm, type Clock } from "../../lib/clock.ts";

export interface Liveness {
  intervalMs: number;
  timeoutMs: number;
}

/** Notices a connection that looks open but has nobody behind it. */
export class Heartbeat {
  private heardSinceProbe = false;
  private readonly probe: Alarm;
  private readonly deadline: Alarm;

  constructor(
    clock: Clock,
    private readonly liveness: Liveness,
    ping: () => void,
    onSilence: () => void,
  ) {
    this.probe = new Alarm(clock, () => {
      this.heardSinceProbe = false;
      this.deadline.set(liveness.timeoutMs);
      this.start();
      ping();
    });
    this.deadline = new Alarm(clock, () => {
      if (!this.heardSinceProbe) onSilence();
    });
  }

  start(): void {
    this.probe.set(this.liveness.intervalMs);
  }

  heard(): void {
    this.heardSinceProbe = true;
  }

  stop(): void {
    this.probe.clear();
    this.deadline.clear();
  }
}
