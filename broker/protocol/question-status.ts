import type { QuestionStatus } from "./types.ts";

/** The asked party has stopped or gone, and nothing is going to start it. */
export function isStalled({ state }: Partial<QuestionStatus>): boolean {
  return state === "unanswered" || state === "away";
}
