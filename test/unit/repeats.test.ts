import { expect, test } from "vitest";
import { MESSAGE_TYPE, messageDetails } from "../../extension/entries.ts";
import { withoutRepeats } from "../../extension/repeats.ts";

const batch = (...ids: string[]) => ({
  role: "custom" as const,
  customType: MESSAGE_TYPE,
  content: ids.join(),
  display: true,
  timestamp: 0,
  details: messageDetails(
    ids.map((id) => ({
      from: { id: "peer", cwd: "/" },
      message: { id, timestamp: 0, kind: "note", content: { text: id } },
    })),
    { self: "self" },
  ),
});

test("a request never holds a message twice, and what was only in a blanked batch can come again", () => {
  const shown = withoutRepeats([batch("1"), batch("1", "2"), batch("2")]);
  expect(shown).toMatchObject([{ content: "1" }, { content: "[parley: nothing new]" }, { content: "2" }]);
});
