/** The `pi-parley` command. */
import { checkNode } from "../broker/process/platform.ts";
import { loadConfig } from "../config.ts";
import { Call, jsonLine, remark, write } from "./call.ts";
import { COMMANDS, type Command, parseCommandLine } from "./commands.ts";
import { EXIT, Failure } from "./exit.ts";

async function main(args: string[]): Promise<number> {
  let call: Call | undefined;
  try {
    const { name, options, operands } = parseCommandLine(args);
    // doctor reports an old Node as one of its findings.
    if (name !== "doctor") checkNode();
    call = new Call(loadConfig(), options, operands);
    if (name !== undefined && !options.help) return Number((await (COMMANDS[name] as Command).run(call)) ?? EXIT.ok);
    if (options.version) {
      const build = (await import("../broker/process/source-snapshot.ts")).readBuild();
      await call.print(build, build.version);
    } else await write(`${(await import("./help.ts")).helpText(name)}\n`);
    return options.help || options.version ? EXIT.ok : EXIT.usage;
  } catch (error) {
    const { exit, code, message, details } = Failure.of(error);
    if (exit !== EXIT.closedPipe) remark(message);
    if (call ? call.options.json : args.includes("--json"))
      await write(`${jsonLine({ ...details, error: true, code, reason: message })}\n`).catch(() => {});
    return call?.interruptedBy ?? exit;
  }
}

// Each write to standard output hears of its own failure, and there is nobody to tell of one on standard error.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
const exitCode = await main(process.argv.slice(2));
process.stderr.write("", () => process.exit(exitCode));
