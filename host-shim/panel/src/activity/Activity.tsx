import type { VNode } from "preact";
import { Calls } from "./Calls";
import { ChangedDefinitions } from "./ChangedDefinitions";
import { Judgments } from "./Judgments";
import { StandingApprovals } from "./StandingApprovals";
import { TokenChart } from "./TokenChart";

export function Activity({ session }: { session: string }): VNode {
  return (
    <>
      <ChangedDefinitions session={session} />
      <TokenChart session={session} />
      <Calls session={session} />
      <StandingApprovals session={session} />
      <Judgments />
    </>
  );
}
