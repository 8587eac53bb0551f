import { readBuild } from "../../broker/process/source-snapshot.ts";
import { oneLine } from "../../lib/text.ts";
import { EXIT, Failure } from "../exit.ts";

export interface SshEnding {
  code: number | null | "unstarted";
  said: string;
}

/** Why a link could not be made. Only a transient failure is worth retrying. */
export class LinkFailure extends Failure {
  constructor(
    code:
      | "E_SSH_MISSING"
      | "E_SSH_REFUSED"
      | "E_SSH_HOST_KEY"
      | "E_REMOTE_MISSING"
      | "E_VERSION_MISMATCH"
      | "E_SAME_BROKER"
      | "E_SSH_FAILED"
      | "E_REMOTE_FAILED",
    reason: string,
  ) {
    super(EXIT.link, code, reason);
  }

  get isTransient(): boolean {
    return this.code === "E_SSH_FAILED" || this.code === "E_REMOTE_FAILED";
  }
}

/** Why ssh ended before the bridge greeted. ssh exits with 255 for its own errors, or with the command's code. */
export function sshFailure(host: string, { code, said }: SshEnding): LinkFailure {
  const words = lastWords(said);
  if (code === "unstarted") return new LinkFailure("E_SSH_MISSING", `ssh cannot be run. Install OpenSSH. ${words}`);
  if (code === 255 && /Permission denied \(|Too many authentication failures/.test(said)) {
    const cure = "Add your key there with ssh-copy-id, or load it with ssh-add.";
    return new LinkFailure("E_SSH_REFUSED", `${host} refused your SSH key or password. ${cure} ${words}`);
  }
  if (code === 255 && /Host key verification failed/.test(said)) {
    const reason = `The host key of ${host} is unknown or has changed. Log in once with ssh to check it.`;
    return new LinkFailure("E_SSH_HOST_KEY", reason);
  }
  if (code === 255 || code === null) return new LinkFailure("E_SSH_FAILED", `ssh could not reach ${host}. ${words}`);
  if (code === 127 && /^\S*env: \W*node\W*:/m.test(said)) {
    const reason = `pi-parley is on ${host}, but Node is not on the PATH of an SSH command. Give Node's directory with --remote-path.`;
    return new LinkFailure("E_REMOTE_MISSING", reason);
  }
  if (code === 126 || code === 127) {
    const cure = 'Run "pi install npm:pi-parley" there, or say where it is with --remote-path or --remote-command.';
    return new LinkFailure("E_REMOTE_MISSING", `pi-parley was not found on ${host}. ${cure} ${words}`);
  }
  return new LinkFailure("E_REMOTE_FAILED", `pi-parley on ${host} exited with ${code}. ${words}`);
}

export function versionMismatch(host: string, theirs: unknown): LinkFailure {
  const versions = `${readBuild().version} is installed here, and ${oneLine(String(theirs), 40)} there`;
  const cure = 'Install the same version on both, then run "pi-parley broker restart" on each.';
  return new LinkFailure("E_VERSION_MISMATCH", `The parley on ${host} cannot link to this one: ${versions}. ${cure}`);
}

/** The end of what ssh wrote, in brackets, or nothing. */
export function lastWords(said: string): string {
  const words = oneLine(said.trim().split("\n").slice(-2).join(" "), 600);
  return words && `(${words})`;
}
