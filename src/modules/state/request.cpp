// A dry run that is kept, so that an administrator can approve it later.
#include "codec/msgpack.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"

namespace brine {
namespace {

// Where Salt keeps them, and in its format.
std::string store_path(const Context& context) { return path::join(str(context.option("cachedir")), "req_state.p"); }

Dict read_requests(const Context& context) {
  return host::is_file(store_path(context)) ? msgpack::load(host::read_file(store_path(context))).as_dict() : Dict();
}

void write_requests(const Context& context, const Dict& requests) {
  if (requests.empty()) return host::remove_all(store_path(context));
  host::write_file(store_path(context), msgpack::dump(requests), {.mode = 0600});
}

Value request(Context& context, const Args& args) {
  Value preview = context.call("state.test", {args["mods"]}, args.extra());
  Dict requests = read_requests(context);
  requests.set(args["name"], Dict{{"test_run", preview}, {"mods", args["mods"]}, {"kwargs", args.extra()}});
  write_requests(context, requests);
  return preview;
}

Value check_request(Context& context, const Args& args) {
  return args.flag("name") ? read_requests(context).at(args["name"]) : read_requests(context);
}

Value clear_request(Context& context, const Args& args) {
  Dict requests = args.flag("name") ? read_requests(context) : Dict();
  if (args.flag("name") && !requests.take(args["name"])) return false;
  write_requests(context, requests);
  return true;
}

Value run_request(Context& context, const Args& args) {
  Dict requests = read_requests(context);
  const std::optional<Value> wanted = requests.take(args["name"]);
  if (!wanted) return Dict();
  Dict keywords = wanted->as_dict().at("kwargs").as_dict();
  keywords.erase("test");
  keywords.update(args.extra());
  Value results = context.call("state.apply", {wanted->as_dict().at("mods")}, std::move(keywords));
  write_requests(context, requests);
  return results;
}

constexpr Param kName = {"name='default'", "The name of the request."};
constexpr Param kKeywords = {"**kwargs", "As for state.apply."};

constexpr FunctionDef kFunctions[] = {
    {.name = "state.request",
     .doc = "Make a dry run, and keep it as a request.",
     .params = {{"mods=None", "SLS names. With none, the highstate."}, kKeywords, kName},
     .run = request,
     .outputter = "highstate"},
    {"state.check_request", "Show the requests.", {{"name=None", "Only this one."}}, check_request},
    {"state.clear_request", "Drop the requests.", {{"name=None", "Only this one."}}, clear_request},
    {.name = "state.run_request",
     .doc = "Apply a request, and drop it.",
     .params = {kName, kKeywords},
     .run = run_request,
     .outputter = "highstate"},
};

}  // namespace

void add_state_request_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
