#include "engine/verdict.h"

namespace brine {
namespace {

// The requisites of one kind.
struct Tally {
  int all = 0;
  int succeeded = 0;
  int pending = 0;  // A result of None.
  int failed = 0;
  int failed_in_running = 0;  // Rather than through a requisite of its own.
  int ran_well = 0;
  int changed = 0;
  int disregarded = 0;

  void add(const Dict& result) {
    const Value verdict = result.get("result");
    const bool ran = result.get("__state_ran__", true).truthy();
    ++all;
    ++(verdict.is_none() ? pending : verdict.truthy() ? succeeded : failed);
    failed_in_running += verdict.is_false() && ran;
    ran_well += !verdict.is_false() && ran;
    if (!verdict.is_false() && result.get("changes").truthy())
      ++(result.get("skip_req").truthy() ? disregarded : changed);
  }
};

}  // namespace

Verdict judge(std::span<const Graph::Edge> needs, std::span<const Value> results) {
  using enum Requisite;
  std::array<Tally, kRequisiteNames.size()> tallies;
  const auto of = [&](Requisite kind) -> Tally& { return tallies.at(static_cast<size_t>(kind)); };
  for (const Graph::Edge& edge : needs) of(edge.kind).add(results[edge.node].as_dict());

  const auto any_fails = [&](Requisite kind) { return of(kind).failed > 0; };
  const auto all_fail = [&](Requisite kind) { return of(kind).failed > 0 && of(kind).ran_well == 0; };
  if (any_fails(Require) || any_fails(Watch) || any_fails(Prereq) || all_fail(RequireAny) || all_fail(WatchAny)) {
    return Verdict::RequisiteFailed;
  }
  if (of(Prereq).disregarded > 0 && of(Prereq).changed == 0) return Verdict::ChangeDisregarded;
  if (of(Prereq).succeeded > 0) return of(Prereq).pending > 0 ? Verdict::Run : Verdict::PrereqUnchanged;

  // In a dry run, a requisite that would change something might also fail.
  const auto none_fails = [&](Requisite kind) {
    return of(kind).succeeded > 0 && of(kind).failed_in_running + of(kind).pending == 0;
  };
  const bool onfail_unmet = none_fails(Onfail) || none_fails(OnfailAny) || of(OnfailAll).succeeded > 0;
  const bool has_changes = of(Onchanges).changed + of(OnchangesAny).changed > 0;
  if (of(Onchanges).disregarded + of(OnchangesAny).disregarded > 0 && !has_changes) return Verdict::ChangeDisregarded;
  if (onfail_unmet && !has_changes) return Verdict::OnfailUnmet;
  if (of(Onchanges).all + of(OnchangesAny).all > 0 && !has_changes) return Verdict::OnchangesUnmet;
  if (of(Watch).changed + of(WatchAny).changed > 0) return Verdict::RunTriggered;
  if (onfail_unmet) return Verdict::OnfailUnmet;
  return of(Watch).disregarded + of(WatchAny).disregarded > 0 ? Verdict::RunWithoutHandler : Verdict::Run;
}

}  // namespace brine
