/** The `pi-parley` command. */
import { checkNode } from "../broker/process/platform.ts";
import { loadConfig } from "../config.ts";
import { Call, reportFailure, write } from "./call.ts";
import { COMMANDS, type Command, parseCommandLine } from "./commands.ts";
import { EXIT } from "./exit.ts";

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
    const exit = await reportFailure(error, call ? call.options.json : args.includes("--json"));
    return call?.interruptedBy ?? exit;
  }
}

// Each write to standard output handles its own failure. A failure of standard error cannot be reported.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
const exitCode = await main(process.argv.slice(2));
process.stderr.write("", () => process.exit(exitCode));
