import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";

/**
 * Loaded into a real Pi. `/emit [EVENT, DATA]` emits on `pi.events`, and parley's answers become lines of standard
 * error. With PROBE_NAMESPACE it joins that channel, on which `/publish JSON` publishes and `/commit JSON` commits.
 */
export default function probe(pi: ExtensionAPI): void {
  const report = (data: unknown): void => console.error(`probe ${JSON.stringify(data)}`);
  let channel: { publish(payload: unknown, options: object): void; commitState(payload: unknown): void } | undefined;

  // Older hosts keep the listeners of earlier loads.
  const stops = ["parley:outbox-result", "subagent:result-intercom-delivery"].map((name) => pi.events.on(name, report));
  pi.events.emit("probe:loaded", undefined);
  pi.events.on("probe:loaded", () => {
    for (const stop of stops) stop();
  });

  pi.on("session_start", () => {
    const namespace = process.env.PROBE_NAMESPACE;
    const onReady = (ready: typeof channel): void => {
      channel = ready;
    };
    if (namespace && !channel)
      pi.events.emit("parley:extension-register", { namespace, ownerEligible: true, onReady, onEvent: report });
  });
  pi.on("message_end", ({ message }) => {
    if (message.role === "custom" && message.customType === "parley_message")
      report({ type: "mail", ...(message.details as object) });
  });

  const command = (name: string, run: (value: never) => void): void =>
    pi.registerCommand(name, { description: name, handler: async (json) => run(JSON.parse(json) as never) });
  command("emit", ([event, data]: [string, unknown]) => pi.events.emit(event, data));
  command("publish", (payload) => channel?.publish(payload, { audience: "capable" }));
  command("commit", (payload) => channel?.commitState(payload));
}
