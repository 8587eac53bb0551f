import { LIMITS } from "../broker/protocol/limits.ts";
import { nameProblem } from "../broker/protocol/names.ts";
import type { Profile } from "../conversation-history.ts";
import { oneLine } from "../lib/text.ts";

const MIN_WORDS = 5;
const MAX_WORDS = 9;

export interface ProfileRequest {
  name?: string;
  /** Null clears the focus. */
  description?: string | null;
}

export interface Self {
  /** The session's own name, if it has one. */
  name: string | undefined;
  generatedNames: string[];
  advertised: boolean;
  profile: Profile;
}

/** What a profile request may change. `refused` says why not, for each part that is left as it was. */
export function planProfile(
  request: ProfileRequest,
  self: Self,
): { name?: string; profile: Profile; refused: string[] } {
  const profile = { ...self.profile };
  const refused: string[] = [];
  let name = request.name?.trim();
  if (name === self.name) name = undefined;
  if (name !== undefined) {
    const problem = nameProblem(name) ?? renameProblem(self);
    if (problem) {
      refused.push(`The name was not changed. ${problem}`);
      name = undefined;
    } else profile.managedName = name;
  }
  if (request.description === null) profile.description = undefined;
  else if (request.description !== undefined) {
    const description = oneLine(request.description);
    const problem = descriptionProblem(description);
    if (problem) refused.push(`The focus was not set: ${problem}.`);
    else profile.description = description;
  }
  return { name, profile, refused };
}

function renameProblem({ name, generatedNames, advertised, profile }: Self): string | undefined {
  if (advertised) return "This subagent keeps the name that it advertised.";
  if (name === undefined || name === profile.managedName || generatedNames.includes(name)) return undefined;
  return `A profile cannot replace ${JSON.stringify(name)}, which was chosen explicitly. Use rename if the user wants that.`;
}

function descriptionProblem(description: string): string | undefined {
  if (description.length > LIMITS.descriptionLength)
    return `it can have at most ${LIMITS.descriptionLength} characters`;
  const words = countWords(description);
  return words < MIN_WORDS || words > MAX_WORDS
    ? `it needs ${MIN_WORDS} to ${MAX_WORDS} words, and has ${words}`
    : undefined;
}

/** Spaces part the words, except in scripts that are written without them. */
function countWords(text: string): number {
  if (!/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u.test(text)) return text.split(" ").length;
  return [...new Intl.Segmenter(undefined, { granularity: "word" }).segment(text)].filter(
    ({ isWordLike }) => isWordLike,
  ).length;
}
