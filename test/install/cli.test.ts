import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Shell } from "../cli/shell.ts";
import { startSshd } from "../cli/sshd.ts";
import { after, Gate, needsProgram, parley, until, useSandbox } from "../support/index.ts";
import { installPacked } from "../support/package.ts";
import { run } from "../support/processes.ts";

async function installed() {
  const sandbox = await useSandbox();
  const { project, extension } = await installPacked(sandbox);
  const binDir = join(project, "node_modules/.bin");
  const env = { ...sandbox.env, PATH: `${binDir}:${sandbox.env.PATH}` };
  const script = (text: string) => run("sh", ["-ec", text], { cwd: sandbox.dir("work"), env });
  return { sandbox, extension, binDir, script, shell: new Shell(sandbox, join(binDir, "pi-parley")) };
}

test("a shell script asks a Pi session, and is asked by it", async () => {
  const { sandbox, extension, script, shell } = await installed();
  const [builder] = await sandbox.online({ name: "builder", parley: extension });

  builder.model.when("> Which port?", parley({ action: "reply", message: "8443" }));
  const printed = await script(`
    echo "listen on ?" > server.conf
    port=$(echo "Which port?" | pi-parley ask builder --attach server.conf)
    echo "The port is $port."`);
  expect(printed).toBe("The port is 8443.\n");
  const { news } = await builder.model.saw("> Which port?");
  expect(news).toMatch(/from the script .*not your user[\s\S]*server\.conf.*\n> listen on \?/);
  await builder.idle();

  // The name is asked while no process holds it, and answers from two later ones.
  await script(`pi-parley send builder "The build has started." --as ci`);
  await builder.received("The build has started.");
  await builder.idle();
  const asking = builder.call({ action: "ask", to: "ci", message: "Did it pass?" });
  await shell.sees(({ name, waitingOn }) => name === "builder" && waitingOn);
  await script("pi-parley broker restart");
  expect(await script(`pi-parley inbox --as ci --wait; pi-parley reply --as ci "It passed."`)).toContain(
    "> Did it pass?",
  );
  expect(await asking).toMatchObject({ isError: false, text: expect.stringContaining("> It passed.") });
  expect(await script("pi-parley doctor")).not.toMatch(/^(warning|problem)/m);

  const gate = new Gate();
  builder.model.when("> Still there?", after(gate, "Too late."));
  const abandoned = shell.start(["ask", "builder", "Still there?"]);
  await gate.reached();
  await builder.quit();
  expect(await abandoned.ended).toMatchObject({ code: 6, stdout: "", stderr: expect.stringContaining("left without") });
});

describe("with sshd", () => {
  const program = needsProgram("sshd");

  test("two Pi sessions converse through link, and go on after sshd is killed under an open question", async () => {
    const [near, far] = await Promise.all([installed(), installed()]);
    const sshd = await startSshd(program, far.sandbox);
    const link = near.shell.start(["link", "far", "--ssh-config", sshd.config, "--remote-path", far.binDir]);
    const [[planner], [builder]] = await Promise.all([
      near.sandbox.online({ name: "planner", parley: near.extension }),
      far.sandbox.online({ name: "builder", parley: far.extension }),
    ]);
    const bothListed = () =>
      Promise.all([
        near.shell.sees(({ name }) => name === "builder"),
        far.shell.sees(({ name }) => name === "planner"),
      ]);
    await link.prints("Linked to far");
    await bothListed();

    builder.model.when("> Which port?", parley({ action: "reply", message: "Port 8443." }));
    const answered = await planner.call({ action: "ask", to: "builder", message: "Which port?" });
    expect(answered).toMatchObject({ isError: false, text: expect.stringMatching(/on "far".*\n> Port 8443\./) });
    await builder.idle();

    const gate = new Gate();
    builder.model.when("> Which host?", after(gate, parley({ action: "reply", message: "Host alpha." })));
    const asking = planner.call({ action: "ask", to: "builder", message: "Which host?" });
    await gate.reached();
    sshd.kill();
    await link.prints("was lost");
    expect(await asking).toMatchObject({ isError: true, details: { waitEnd: "away" } });
    expect((await planner.call({ action: "send", to: "builder", message: "Lost?" })).details.delivery).toBe("failed");

    sshd.resume();
    await link.prints(/was lost[\s\S]*Linked to far/);
    await bothListed();
    gate.open();
    await planner.received("Host alpha.");
    await builder.idle();
    expect(JSON.stringify(builder.mail())).not.toContain("Lost?");
    expect(builder.mail()).toHaveLength(2);

    expect((await link.kill()).code).toBe(0);
    await until(async () => (await far.shell.json("list")).length === 1, "the other machine to leave the roster");
  });
});
