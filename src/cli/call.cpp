#include "cli/call.h"

#include <fcntl.h>
#include <sysexits.h>

#include <cstdio>

#include "base/log.h"
#include "cli/call_setup.h"
#include "cli/versions.h"
#include "codec/msgpack.h"
#include "engine/run_lock.h"
#include "host/files.h"
#include "host/path.h"
#include "minion/job.h"
#include "modules/arguments.h"
#include "modules/ret.h"
#include "output/output.h"
#include "value/order.h"

namespace brine::cli {
namespace {

constexpr int kNoSuchFunction = 255;

int print(std::string_view text, std::FILE* stream = stdout, int status = 0) {
  const bool written = std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
  return written || status != 0 ? status : EX_IOERR;
}

int complain(std::string_view text, int status = 1) { return print(fmt::format("{}\n", text), stderr, status); }

class Call {
 public:
  Call(Context& context, Strings words) : context_(context), words_(std::move(words)) {
    // Opened first, so that a path which cannot be written is known before anything has changed.
    if (const Value path = context_.option("output_file"); path.truthy()) {
      output_file_ = host::open_file(
          str(path), O_WRONLY | O_CREAT | (context_.option("output_file_append").truthy() ? O_APPEND : O_TRUNC));
    }
  }

  int print_docs() {
    std::string text;
    const Value docs = context_.call("sys.doc", {words_.empty() ? "*" : words_.front() + '*'});
    for (const auto& [name, doc] : docs.as_dict()) text += fmt::format("{}:\n\n{}\n\n", name, doc);
    return print(text);
  }

  int print_grains() { return show(context_.grains, "nested", 0); }

  int run() {
    const std::string& function = words_.front();
    if (context_.option("file_client") != "local" && context_.option("master_type") != "disable") {
      return complain("Brine runs without a master. Pass --local, or set `file_client: local` in the minion config.");
    }
    if (!context_.has_function(function)) return report_unavailable(function);
    // Read now, as the function may unload its own module.
    const std::string_view outputter = context_.registry.function(context_, function)->def.outputter;
    const Strings returners = comma_list(context_.option("return"));
    require_returners(context_, returners);
    Dict job{{"jid", new_job_id(context_.opts.as_dict())}};
    try {
      CallArgs args = parse_call_arguments(std::span(words_).subspan(1), comma_list(context_.option("no_parse")));
      // As in Salt, a function can tell from this that a person asked for it, and not a template or a state.
      const Registered<FunctionDef>& record = *context_.registry.function(context_, function);
      if (record.call_foreign && record.signature().takes_extra()) {
        args.keywords.update({{"__pub_fun", function},
                              {"__pub_jid", job.at("jid")},
                              {"__pub_pid", getpid()},
                              {"__pub_tgt", "salt-call"}});
      } else if (record.signature().position_of("__pub_jid")) {
        args.keywords.set("__pub_jid", job.at("jid"));
      }
      job.set("return", context_.call(function, std::move(args.positional), std::move(args.keywords)));
    } catch (const Error& error) {
      return report_failure(function, error);
    }
    const int retcode = retcode_of(job.at("return"));
    job.set("retcode", retcode);
    if (outputter != "nested") job.set("out", outputter);
    job.update(
        {{"id", context_.option("id")}, {"fun", function}, {"fun_args", List(words_.begin() + 1, words_.end())}});
    if (!context_.option("metadata").is_none()) job.set("metadata", context_.option("metadata"));
    const int status = context_.option("print_metadata").truthy() ? show(job, "nested", retcode)
                                                                  : show(job.at("return"), outputter, retcode);
    if (context_.option("cache_jobs").truthy()) cache(job);
    job.set("success", retcode == 0);
    return send_to_returners(context_, returners, job) || status != 0 ? status : 1;
  }

 private:
  int retcode_of(const Value& returned) const {
    if (context_.retcode() != 0 || !returned.is_dict()) return context_.retcode();
    return returned.as_dict().get("result", true).truthy() && returned.as_dict().get("success", true).truthy() ? 0 : 1;
  }

  std::string format(std::string_view outputter, const Dict& returns, int retcode) {
    const std::string function = fmt::format("{}.output", outputter);
    if (const Registered<FunctionDef>* own = context_.registry.function(context_, function, Plugin::Output)) {
      try {
        CallArgs args{{returns}};
        if (own->signature().takes_extra()) args.keywords.set("_retcode", retcode);
        const Value text = context_.call(Plugin::Output, function, std::move(args));
        return text.is_none() ? "" : std::string(trim_right(str(text)));
      } catch (const Error& error) {
        // The job has run, so its result must reach the user in some form.
        log::error("The outputter {} failed, fall back to nested: {}", outputter, error.describe());
        outputter = "nested";
      }
    }
    return output::format(outputter, {returns, context_.opts.as_dict(), retcode});
  }

  int show(const Value& data, std::string_view default_outputter, int retcode) {
    const Value chosen = context_.option("output");
    std::string text = format(chosen.truthy() ? str(chosen) : default_outputter, {{"local", data}}, retcode);
    if (!text.empty()) text += '\n';
    const int status = context_.option("retcode_passthrough").truthy() ? retcode : retcode != 0;
    if (!output_file_) return print(text, stdout, status);
    host::write_fully(output_file_, text, str(context_.option("output_file")));
    return status;
  }

  int report_unavailable(const std::string& function) {
    const std::string message = context_.registry.describe_missing(context_, Plugin::Module, function);
    const Value similar = context_.has_function("sys.doc") ? context_.call("sys.doc", {function + '*'}) : Value();
    if (!similar.truthy()) return complain(message, kNoSuchFunction);
    similar.as_dict().set(function, message);
    return show(similar, "nested", 1);
  }

  int report_failure(const std::string& function, const Error& error) {
    if (error.fault() == Fault::Type || error.fault() == Fault::Invocation) {
      const Value usage =
          context_.has_function("sys.doc") ? context_.call("sys.doc", {function}).as_dict().get(function) : "";
      return complain(fmt::format("\nPassed invalid arguments: {}.\n\nUsage:\n{}", error.describe(), usage));
    }
    const bool is_plain = error.fault() == Fault::Command || error.fault() == Fault::Unsupported;
    return complain(fmt::format("Error running '{}': {}{}", function,
                                is_plain ? "" : fmt::format("{}: ", error.python_name()), error.describe()));
  }

  void cache(const Dict& job) const {
    const std::string folder =
        path::join(str(context_.option("cachedir")), fmt::format("minion_jobs/{}", job.at("jid")));
    host::make_directories(folder, 0700);
    host::write_file(path::join(folder, "return.p"), msgpack::dump(job), {.mode = 0600});
  }

  Context& context_;
  Strings words_;
  host::Descriptor output_file_;
};

int dispatch(std::string_view program, const CommandLine& line) {
  const auto wants = [&](std::string_view key) { return line.settings.get(key).truthy(); };
  if (wants("help") && line.words.empty()) return print(call_help(program));
  if (wants("version")) return print(version_line(program));
  if (wants("versions_report")) return print(versions_report());
  if (line.words.empty() && !wants("doc") && !wants("grains_run")) {
    print(call_help(program));
    return complain(fmt::format("{}: error: Requires function, --grains or --doc", program), EX_USAGE);
  }
  // Never freed: the process is about to end, and taking a large run apart costs as much as printing it.
  static Job& job = *new Job(prepare_call(line.settings));
  Call call(job.context(), line.words);
  const int status = wants("doc") || wants("help") ? call.print_docs()
                     : wants("grains_run")         ? call.print_grains()
                                                   : call.run();
  job.finish();
  return status;
}

}  // namespace

int run_call(std::string_view program, const Strings& arguments) {
  std::optional<CommandLine> line;
  try {
    line = read_call_command_line(arguments);
    return dispatch(program, *line);
  } catch (const Error& error) {
    if (line) return complain(fmt::format("{}: error: {}", program, error.describe()));
    return complain(
        fmt::format("Usage: {0} [options] <function> [arguments]\n\n{0}: error: {1}", program, error.describe()),
        EX_USAGE);
  } catch (const std::exception& error) {
    return complain(fmt::format("{}: internal error: {}", program, error.what()), EX_SOFTWARE);
  }
}

}  // namespace brine::cli
