import { expect, test } from "vitest";
import { holdConversation } from "../support/conversation.ts";
import { findHost, HOSTS } from "../support/hosts.ts";
import { HOST, useSandbox } from "../support/index.ts";
import { hostLibraries, installedPackages, installPacked } from "../support/package.ts";

test(`Pi ${HOST} is installed alone, with matching siblings`, async () => {
  const installed = [...new Set(installedPackages((await findHost(HOST)).nodeModules))];
  const { distribution, pinnedSiblings = [] } = HOSTS[HOST];
  expect(installed.filter((name) => name.includes("/pi-coding-agent@"))).toEqual([`${distribution}@${HOST}`]);
  for (const sibling of pinnedSiblings) {
    expect(installed.filter((name) => name.includes(`/${sibling}@`))).toEqual([`@earendil-works/${sibling}@${HOST}`]);
  }
});

test(`the packed package brings no host library, and holds a conversation under Pi ${HOST}`, async () => {
  const sandbox = await useSandbox();
  const { project, extension } = await installPacked(sandbox);
  expect(installedPackages(project)).toContainEqual(expect.stringMatching(/^pi-parley@/));
  expect(hostLibraries(project)).toEqual([]);

  const sessions = await holdConversation(sandbox, { parley: extension });
  expect(await Promise.all(sessions.map((pi) => pi.quit()))).toEqual([0, 0]);
});
