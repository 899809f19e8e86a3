// The steps of file.managed as execution functions, from which a site's own states are often built. They are here
// rather than under modules/ because they share that state's logic.

#include "base/charset.h"
#include "states/file/managed.h"

namespace brine::file {
namespace {

// Rendered templates that callers were given the paths of. They go when the job ends.
struct RenderedFiles {
  std::vector<std::unique_ptr<host::TemporaryFile>> files;
};

std::string saltenv_of(const Context& context, const Args& args) {
  return text_if_set(args, "saltenv").value_or(context.saltenv());
}

Origin origin_of(const Context& context, const Args& args, std::string source, Value hash) {
  return {.source = std::move(source),
          .hash = std::move(hash),
          .saltenv = saltenv_of(context, args),
          .skip_verify = args.flag("skip_verify"),
          .verify_ssl = args.flag("verify_ssl"),
          .use_etag = args.flag("use_etag"),
          .signature = args["signature"],
          .hash_signature = args["source_hash_sig"],
          .signers = Signers(args)};
}

// Fetches, checks and renders the source. Without one, the text is empty.
std::string prepared_source(Context& context, const Args& args) {
  if (!args.flag("source")) return "";
  Origin origin = origin_of(context, args, "", args["source_hash"]);
  origin.hash_name = text_if_set(args, "source_hash_name");
  origin.choose(context, args["source"]);
  std::string path = obtain(context, origin, args.text("name"));
  const Template templating(args);
  if (!templating) return path;
  Dict variables = args.extra();
  for (const std::string_view name : {"name", "user", "group", "mode", "attrs"}) variables.set(name, args[name]);
  variables.set("source", origin.source);
  auto& files = context.memo.get<RenderedFiles>().files;
  const std::string& rendered = files.emplace_back(std::make_unique<host::TemporaryFile>())->path();
  templating.render_file(context, origin, path, std::move(variables)).write_to(rendered, {.mode = 0600});
  return rendered;
}

Value get_managed(Context& context, const Args& args) {
  try {
    const std::string path = prepared_source(context, args);
    if (path.empty()) return Value::tuple({"", Dict(), ""});
    // Callers remove the file that they are given, so it must not be one of the state tree's.
    const bool is_in_tree = !args.flag("template") && contains(str(args["source"]), "salt://");
    const Dict sum{{"hash_type", "sha256"}, {"hsum", host::file_digest(path, "sha256")}};
    return Value::tuple({is_in_tree ? "" : path, sum, ""});
  } catch (const Error& error) {
    return Value::tuple({"", Dict(), error.describe()});
  }
}

// `source_file` is a local file, or empty.
FileSpec spec_of(Context& context, const Args& args, const std::string& source_file) {
  FileSpec spec{.name = path_argument(args, "name"),
                .metadata = Metadata(context, args["user"], args["group"], parse_mode(args["mode"], "mode")),
                .flags = text_if_set(args, "attrs"),
                .selinux = SelinuxContext::from_arguments(args),
                .follow_symlinks = args.flag("follow_symlinks"),
                .new_file_diff = args.flag("new_file_diff"),
                .tolerance = Tolerance(args)};
  if (args["contents"].is_bytes()) {
    spec.body = Body::of_bytes(std::string(args["contents"].as_str()));
  } else if (!args["contents"].is_none()) {
    const std::string text = args.text("contents");
    spec.body = Body::of_bytes(
        args.flag("encoding") ? charset::encode(text, args.text("encoding"), args.text("encoding_errors")) : text);
  } else if (!source_file.empty()) {
    spec.body = Body::of_file(source_file);
    spec.is_from_source = true;
  }
  if (args.flag("keep_mode") && args["source"].is_str() && !is_remote(args.text("source"))) {
    if (const std::optional<std::string> original = fetch(context, args.text("source"), saltenv_of(context, args)))
      spec.metadata.permissions.mode = require_stat(*original, true).st_mode & ALLPERMS;
  }
  return spec;
}

// `sfn` if the caller has it, or else `source`, checked against `source_sum`.
std::string given_source(Context& context, const Args& args) {
  if (args.flag("sfn") || !args.flag("source")) return text_if_set(args, "sfn").value_or("");
  const Value sum = args.flag("source_sum") ? args["source_sum"].as_dict().get("hsum") : Value();
  Origin origin = origin_of(context, args, args.text("source"), sum);
  origin.hash_signature = {};  // It vouched for the file from which `source_sum` was read.
  return obtain(context, origin, args.text("name"));
}

Value check_file_meta(Context& context, const Args& args) {
  return plan_file(context, spec_of(context, args, given_source(context, args))).preview().changes;
}

Outcome preview_from_source(Context& context, const Args& args) {
  try {
    const std::string source = args["contents"].is_none() ? prepared_source(context, args) : "";
    return plan_file(context, spec_of(context, args, source)).preview();
  } catch (const Error& error) {
    return failed("{}", error.describe());
  }
}

Value check_managed_changes(Context& context, const Args& args) {
  const Outcome preview = preview_from_source(context, args);
  return preview.result == false ? Value::tuple({false, preview.comment}) : preview.changes;
}

Value check_managed(Context& context, const Args& args) {
  const Outcome preview = preview_from_source(context, args);
  if (preview.result == false) return Value::tuple({false, preview.comment});
  if (!preview.changes.truthy())
    return Value::tuple({true, fmt::format("The file {} is in the correct state", args["name"])});
  std::string comment = "The following values are set to be changed:\n";
  for (const auto& [key, value] : preview.changes.as_dict()) comment += fmt::format("{}: {}\n", key, value);
  return Value::tuple({Value(), comment});
}

Outcome write_managed(Context& context, const Args& args) {
  try {
    FileSpec spec = spec_of(context, args, given_source(context, args));
    spec.makedirs = args.flag("makedirs");
    spec.dir_mode = parse_mode(args["dir_mode"], "dir_mode");
    spec.show_changes = args.flag("show_changes");
    spec.backup = args["backup"];
    const Plan plan = plan_file(context, std::move(spec));
    if (!plan.is_settled()) ++context.changes_made();
    return plan.apply();
  } catch (const Error& error) {
    return failed("{}", error.describe());
  }
}

Value manage_file(Context& context, const Args& args) {
  const Outcome outcome = write_managed(context, args);
  Value result = args.flag("ret") ? args["ret"] : Dict{{"name", args["name"]}};
  result.as_dict().ensure("changes", Dict()).as_dict().update(outcome.changes.as_dict());
  result.as_dict().update(outcome.extra);
  result.as_dict().set("comment", outcome.comment);
  result.as_dict().set("result", outcome.result != false && !result.as_dict().get("result").is_false());
  return result;
}

constexpr std::string_view kSame = "As in the state file.managed.";
constexpr Param kName{"name", "The file."};
constexpr Param kSource{"source", kSame}, kHash{"source_hash", kSame}, kHashName{"source_hash_name", kSame};
constexpr Param kSourceFile{"sfn", "A local file that has the contents, from file.get_managed."};
constexpr Param kSourceSum{"source_sum", "The source's `hsum` and `hash_type`."};
constexpr Param kOwnerName{"user", kSame}, kGroupName{"group", kSame}, kPermissions{"mode", kSame},
    kFlags{"attrs", kSame};
constexpr Param kEngine{"template", kSame}, kVariables{"context", kSame}, kDefaults{"defaults", kSame};
constexpr Param kSaltenv{"saltenv", "The environment of salt:// sources."};
constexpr Param kContents{"contents=None", "The exact text, in place of a source."};
constexpr Param kFollow{"follow_symlinks=False", kSame};
constexpr Param kRest{"**kwargs", "Variables for a template."};
constexpr Param kKeepMode{"keep_mode=False", "Take the permissions of the source."};
constexpr Param kEncoding{"encoding=None", kSame}, kEncodingErrors{"encoding_errors='strict'", kSame};
constexpr Param kVerify{"verify_ssl=True", kSame}, kSignature{"signature=None", kSame},
    kNewFileDiff{"new_file_diff=False", kSame};

// clang-format off
// Each function takes all of these by keyword, and lists those that Salt takes by position.
constexpr Param kOptions[] = {
    kRest, kFollow, kSkipVerify, kKeepMode, kEncoding, kEncodingErrors, kSeUser, kSeRole, kSeType, kSeRange, kVerify,
    kUseEtag, kSignature, kSourceHashSig, kSignedByAny, kSignedByAll, kKeyring, kGnupgHome, kSigBackend,
    kIgnoreOrdering, kIgnoreWhitespace, kIgnoreComments, kNewFileDiff};

constexpr FunctionDef kFunctions[] = {
    {"file.get_managed",
     "Fetch and render a source. Gives a local path, its hash, and a message if that failed.",
     {kName, kEngine, kSource, kHash, kHashName, kOwnerName, kGroupName, kPermissions, kFlags, kSaltenv, kVariables,
      kDefaults, kSkipVerify, kVerify, kUseEtag, kSourceHashSig, kSignedByAny, kSignedByAll, kKeyring, kGnupgHome,
      kIgnoreOrdering, kIgnoreWhitespace, kIgnoreComments, kSigBackend},
     get_managed, kOptions},
    {"file.check_managed",
     "Whether a file is as wanted (True, None or False), and a comment.",
     {kName, kSource, kHash, kHashName, kOwnerName, kGroupName, kPermissions, kFlags, kEngine, kVariables, kDefaults,
      kSaltenv, kContents, kSkipVerify, kSeUser, kSeRole, kSeType, kSeRange, kFollow},
     check_managed, kOptions},
    {"file.check_managed_changes",
     "The changes that would make a file as wanted.",
     {kName, kSource, kHash, kHashName, kOwnerName, kGroupName, kPermissions, kFlags, kEngine, kVariables, kDefaults,
      kSaltenv, kContents, kSkipVerify, kKeepMode, kSeUser, kSeRole, kSeType, kSeRange, kVerify, kFollow,
      kIgnoreOrdering, kIgnoreWhitespace, kIgnoreComments, kNewFileDiff},
     check_managed_changes, kOptions},
    {"file.check_file_meta",
     "The same, for a source that has been rendered.",
     {kName, kSourceFile, kSource, kSourceSum, kOwnerName, kGroupName, kPermissions, kFlags, kSaltenv, kContents,
      kSeUser, kSeRole, kSeType, kSeRange, kVerify, kFollow, kIgnoreOrdering, kIgnoreWhitespace, kIgnoreComments,
      kNewFileDiff},
     check_file_meta, kOptions},
    {"file.manage_file",
     "Make a file as wanted, and give a state's result.",
     {kName, kSourceFile, {"ret", "A result to add to."}, kSource, kSourceSum, kOwnerName, kGroupName, kPermissions,
      kFlags, kSaltenv, {"backup", kSame}, kMakedirs, {"template=None", "`sfn` is already rendered.", Support::NoEffect},
      kShowChanges, kContents, kDirMode, {"follow_symlinks=True", kSame}, kSkipVerify, kKeepMode, kEncoding,
      kEncodingErrors, kSeUser, kSeRole, kSeType, kSeRange, kVerify, kUseEtag, kSignature, kSourceHashSig, kSignedByAny,
      kSignedByAll, kKeyring, kGnupgHome, kIgnoreOrdering, kIgnoreWhitespace, kIgnoreComments, kNewFileDiff,
      kSigBackend},
     manage_file, kOptions},
};
// clang-format on

}  // namespace

void add_manage_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::file
