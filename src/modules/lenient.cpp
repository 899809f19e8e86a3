#include "modules/lenient.h"

#include "base/log.h"

namespace brine {
namespace {

struct HiddenFailure {
  std::optional<Error> error;
};

}  // namespace

Value or_else(Context& context, Value fallback, const std::function<Value()>& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.fault() != Fault::Command) throw;
    log::error("{}", error.message());
    context.memo.get<HiddenFailure>().error = error;
    context.retcode() = 1;
    return fallback;
  }
}

Value call_strictly(Context& context, std::string_view function, List positional, Dict keywords) {
  std::optional<Error>& hidden = context.memo.get<HiddenFailure>().error;
  hidden.reset();
  Value result = context.call(function, std::move(positional), std::move(keywords));
  if (hidden) throw Error(*hidden);
  return result;
}

}  // namespace brine
