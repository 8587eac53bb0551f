import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { userInfo } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { run } from "../support/processes.ts";
import type { Sandbox } from "../support/sandbox.ts";

export interface Sshd {
  /** A client config with the hosts `far`, `far-wrong-key` and `far-unknown`, all of them this server. */
  config: string;
  /** What the server shows before each login. It starts empty. */
  banner: string;
  logins(): number;
  /** Stops every sshd process that is running, so that its connection stays open and silent. */
  freeze(): void;
  /** Kills every sshd process, and turns connections away until `resume`. */
  kill(): void;
  resume(): void;
}

/** A real sshd on loopback, with throwaway keys. Its logins get the sandbox's home directory and `env`. */
export async function startSshd(program: string, sandbox: Sandbox, env: NodeJS.ProcessEnv = {}): Promise<Sshd> {
  const dir = sandbox.dir("ssh");
  for (const key of ["host", "user", "stranger"])
    await run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", join(dir, key)]);
  const variables = Object.entries({ ...sandbox.env, ...env }).filter(([, value]) => value !== undefined);
  const banner = sandbox.write("ssh/banner", "");
  const serverConfig = sandbox.write(
    "ssh/sshd_config",
    `HostKey ${dir}/host
     AuthorizedKeysFile ${dir}/user.pub
     AuthenticationMethods publickey
     Banner ${banner}
     StrictModes no
     PermitUserRC no
     SetEnv ${variables.map(([name, value]) => `"${name}=${value}"`).join(" ")}\n`,
  );

  // sshd cannot pick a free port and report it, so it is handed each connection instead.
  const running = new Set<ChildProcess>();
  let logins = 0;
  let isUp = true;
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    if (isUp) {
      logins++;
      const options = { env: sandbox.env, detached: true };
      const sshd = spawn(program, ["-i", "-f", serverConfig], { ...options, stdio: [socket, socket, "ignore"] });
      running.add(sshd.on("exit", () => running.delete(sshd)));
    }
    socket.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const kill = (): void => {
    isUp = false;
    for (const { pid } of running) process.kill(-(pid as number), "SIGKILL");
    running.clear();
  };
  onTestFinished(() => {
    kill();
    server.close();
  });

  const hostKey = await run("ssh-keygen", ["-y", "-f", join(dir, "host")]);
  sandbox.write("ssh/known_hosts", `far ${hostKey}`);
  const config = sandbox.write(
    "ssh/config",
    `Host far far-unknown
       IdentityFile ${dir}/user
     Host far-wrong-key
       IdentityFile ${dir}/stranger
     Host far far-wrong-key
       HostKeyAlias far
     Host *
       HostName 127.0.0.1
       Port ${(server.address() as AddressInfo).port}
       User ${userInfo().username}
       IdentitiesOnly yes
       IdentityAgent none
       BatchMode yes
       UserKnownHostsFile ${dir}/known_hosts
       GlobalKnownHostsFile none\n`,
  );
  const resume = (): void => {
    isUp = true;
  };
  const freeze = (): void => {
    for (const { pid } of running) process.kill(-(pid as number), "SIGSTOP");
  };
  return { config, banner, logins: () => logins, freeze, kill, resume };
}
