#include "states/file/managed.h"

#include "base/binary.h"
#include "base/charset.h"
#include "base/log.h"
#include "base/utf8.h"
#include "host/path.h"
#include "host/url.h"
#include "states/file/accumulators.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine::file {
namespace {

constexpr std::string_view kContentParameters[] = {"contents", "contents_pillar", "contents_grains"};
constexpr std::string_view kAllContents = "'contents', 'contents_pillar', or 'contents_grains'";

Outcome unable(const Error& error) {
  return failed("Unable to manage file: {}", error.describe()).blame(error.argument());
}

// Which of the three supplies the contents, if any does.
std::optional<std::string_view> choose_contents(const Args& args) {
  Views given;
  for (const std::string_view parameter : kContentParameters) {
    if (!args[parameter].is_none()) given.push_back(parameter);
  }
  if (given.empty()) {
    // A key that YAML read as a comment, say. Going on would pass off an old or empty file as correct.
    for (const std::string_view parameter : {"contents_pillar", "contents_grains"}) {
      if (args.given(parameter) && !args.flag("source"))
        refuse(parameter, "'{}' is None, but must name a key", parameter);
    }
    return std::nullopt;
  }
  if (args.flag("source")) refuse(given[0], "'source' cannot be used in combination with {}", kAllContents);
  if (is_keep(args["mode"])) refuse("mode", "Mode preservation cannot be used in combination with {}", kAllContents);
  if (given.size() > 1)
    refuse(given[1], "Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted");
  return given[0];
}

Value look_up_contents(const Context& context, const Args& args, std::string_view parameter) {
  const bool is_pillar = parameter == "contents_pillar";
  const std::string_view title = is_pillar ? "Pillar" : "Grain";
  const auto look_up = [&](const Value& key) {
    const std::optional<Value> value =
        traverse(is_pillar ? context.pillar : context.grains, key, args.text("contents_delimiter"));
    if (!value) refuse(parameter, "{} {} does not exist", title, key);
    if (value->is_none() || value->is_dict()) {
      refuse(parameter, "{} {} is {}, but {} needs text", title, key, value->is_none() ? "None" : "a mapping",
             parameter);
    }
    return *value;
  };
  if (!args[parameter].is_sequence()) return look_up(args[parameter]);
  Strings parts;
  for (const Value& key : args[parameter].as_list()) parts.push_back(join(to_strings(look_up(key)), "\n"));
  return join(parts, "\n");
}

// Every line ends in \n, whatever it ended in before.
std::string as_lines(const Value& contents, bool final_newline) {
  std::string text;
  for (const Value& part : contents.is_sequence() ? contents.as_list() : List{contents}) {
    const std::string piece = part.is_bytes() ? std::string(part.as_str()) : str(part);
    for (const std::string_view line : split_lines(piece)) text.append(line).append("\n");
  }
  if (!final_newline) text.resize(trim_right(text, "\n").size());
  return text;
}

Body inline_body(Context& context, const Args& args, std::string_view parameter, const Template& templating) {
  Value contents = parameter == "contents" ? args[parameter] : look_up_contents(context, args, parameter);
  if (contents.is_number() && parameter == "contents") contents = text_as_written(context, args, parameter);
  if (!args.flag("allow_empty") && !contents.truthy() && !contents.is_number()) {
    refuse(parameter,
           "{} value would result in empty contents. Set allow_empty to True to allow the managed file to be empty.",
           parameter == "contents" ? "'contents'" : fmt::format("{} {}", parameter, args[parameter]));
  }
  if (contents.is_sequence() && !contents.truthy()) {
    refuse(parameter,
           "Contents specified by contents/contents_pillar/contents_grains is not a string or list of strings, "
           "and is not binary data. SLS is likely malformed.");
  }
  if (contents.is_bytes() && (!utf8::is_valid(contents.as_str()) || looks_binary(contents.as_str()))) {
    if (templating) refuse("template", "The contents are binary data, and cannot be treated as a template");
    return Body::of_bytes(std::string(contents.as_str()));
  }
  std::string text = as_lines(contents, args.flag("contents_newline"));
  if (templating)
    text = templating.render(context, make_source(fmt::format("<{}>", parameter), std::move(text)), context.saltenv());
  if (args.flag("encoding")) text = charset::encode(text, args.text("encoding"), args.text("encoding_errors"));
  return Body::of_bytes(std::move(text));
}

FileSpec spec_from(const Context& context, const Args& args, std::string name) {
  return {
      .name = std::move(name),
      .metadata =
          wanted_metadata(context, args, is_keep(args["mode"]) ? std::nullopt : parse_mode(args["mode"], "mode")),
      .flags = args["attrs"].is_none() ? std::nullopt : std::optional(join(to_strings(args["attrs"]), "")),
      .selinux = SelinuxContext::from_argument(args["selinux"]),
      .makedirs = args.flag("makedirs"),
      .dir_mode = parse_mode(args["dir_mode"], "dir_mode"),
      .follow_symlinks = args.flag("follow_symlinks"),
      .show_changes = args.flag("show_changes"),
      .new_file_diff = args.flag("new_file_diff"),
      .backup = args["backup"],
      .check = CheckCommand(args),
      .tolerance = Tolerance(args),
  };
}

Origin origin_from(const Context& context, const Args& args) {
  Origin origin = Origin::with_hash(args, "", context.saltenv());
  // A hash may happen to be all digits.
  if (origin.hash.truthy()) origin.hash = text_as_written(context, args, "source_hash");
  origin.skip_verify = args.flag("skip_verify");
  origin.verify_ssl = args.flag("verify_ssl");
  origin.use_etag = args.flag("use_etag");
  origin.signature = args["signature"];
  return origin;
}

Plan plan_from_source(Context& context, const Args& args, FileSpec spec, Template templating) {
  Origin origin = origin_from(context, args);
  try {
    origin.choose(context, args["source"]);
    // A file that has the right hash needs no download.
    if (is_remote(origin.source) && origin.hash.truthy() && !origin.skip_verify && !templating &&
        host::is_file(spec.name) && origin.checksum(context, spec.name).matches(spec.name)) {
      return plan_file(context, std::move(spec));
    }
  } catch (const Error& error) {
    return unable(error);
  }
  const SourcedFile file{std::move(templating), is_keep(args["mode"]), args.flag("keep_source"), args.extra()};
  return file.plan(context, std::move(spec), origin);
}

Plan plan_contents(Context& context, const Args& args) {
  if (!args.flag("name")) refuse("name", "Destination file name is required");
  const std::optional<std::string_view> inline_parameter = choose_contents(args);
  const std::string name = path_argument(args, "name");
  if (!args.flag("create") && !host::is_file(name))
    return ok("File {} is not present and is not set for creation", name);
  FileSpec spec = spec_from(context, args, absolute_name_of(args, "file.managed"));
  Template templating(args);
  if (const Value gathered = accumulated_for(context, name); !gathered.is_none())
    templating.variables.set("accumulator", gathered);

  if (!args.flag("replace") && host::exists(name)) return plan_file(context, std::move(spec));
  if (args.flag("source")) return plan_from_source(context, args, std::move(spec), std::move(templating));
  if (inline_parameter) {
    spec.body = inline_body(context, args, *inline_parameter, templating);
  } else if (args.flag("replace")) {
    log::warning(
        "State for file: {} - Neither 'source' nor 'contents' nor 'contents_pillar' nor 'contents_grains' was "
        "defined, so its contents are left as they are. Set 'replace' to False to say that this is meant.",
        name);
  }
  return plan_file(context, std::move(spec));
}

Plan plan_managed(Context& context, const Args& args) {
  Plan plan = plan_contents(context, args);
  if (!args.extra().contains("file_mode")) return plan;
  return with_warning(std::move(plan),
                      "The 'file_mode' argument will be ignored.  Please use 'mode' instead to set file permissions.");
}

constexpr StateDef kStates[] = {
    {"file.managed",
     "Keep a file's contents, owner and permissions as given.",
     {{"name", "The file's absolute path."},
      {"source=None",
       "A salt://, http(s)://, ftp:// or local source, or a list of which the first that exists is used."},
      {"source_hash=''", "The source's hash, or the path or URL of a file of hashes."},
      kSourceHashName,
      {"keep_source=True", "Keep a download in the cache."},
      kUser,
      kGroup,
      {"mode=None", "The permissions in octal, or `keep` for those of the source."},
      {"attrs=None", "The flags of chattr, such as `i`. Any others are cleared."},
      {"template=None", "The engine that renders the source or contents."},
      kMakedirs,
      kDirMode,
      kTemplateContext,
      {"replace=True", "Whether the contents of a file that exists are managed."},
      kTemplateDefaults,
      {"backup=''", "`minion` keeps a dated copy of what is replaced. The default is the `backup_mode` option."},
      kShowChanges,
      {"create=True", "Whether a missing file is made."},
      {"contents=None", "The text, or a list of lines."},
      {"tmp_dir=None", "The folder of the copy that `check_cmd` is given."},
      {"tmp_ext=''", "The ending of that copy's name."},
      {"contents_pillar=None", "The pillar key that holds the text, or a list of keys."},
      {"contents_grains=None", "The grain that holds the text, or a list of grains."},
      {"contents_newline=True", "End the contents with a newline."},
      {"contents_delimiter=':'", "What separates the levels of those keys."},
      {"encoding=None", "The encoding in which the contents are written."},
      {"encoding_errors='strict'", "What happens to a character that the encoding lacks, by Python's names."},
      {"allow_empty=True", "Whether empty contents are accepted."},
      {"follow_symlinks=True", "If the name is a link, manage its target instead of replacing it."},
      {"check_cmd=None", "A command that must accept the new file, whose path is added to its arguments."},
      kSkipVerify,
      {"selinux=None", "A dict of seuser, serole, setype and serange."},
      kWinOwner,
      kWinPerms,
      kWinDenyPerms,
      kWinInheritance,
      kWinPermsReset,
      {"verify_ssl=True", "Check the server's certificate."},
      kUseEtag,
      {"signature=None", "True if the source holds its own signature, or the source of a detached one."},
      kSourceHashSig,
      kSignedByAny,
      kSignedByAll,
      kKeyring,
      kGnupgHome,
      kIgnoreOrdering,
      kIgnoreWhitespace,
      kIgnoreComments,
      {"new_file_diff=False", "Show a new file's contents as a difference."},
      kSigBackend,
      kTemplateVariables,
      kOwner},
     plan_managed},
};

}  // namespace

Plan SourcedFile::plan(Context& context, FileSpec spec, const Origin& origin) const {
  std::string path;
  try {
    path = obtain(context, origin, spec.name);
    const std::optional<mode_t> mode = spec.metadata.permissions.mode;
    Dict known;
    if (templating) {
      if (path == spec.name) refuse("source", "Source file cannot be the same as destination");
      known = {{"name", spec.name},          {"source", origin.source},
               {"user", spec.metadata.user}, {"group", spec.metadata.group},
               {"attrs", spec.flags},        {"mode", mode ? Value(mode_text(*mode)) : Value()}};
      known.update(variables);
    }
    spec.body = templating.render_file(context, origin, path, std::move(known));
  } catch (const SourceMissing& error) {
    return Plan::settled(failed("{}", error.message()).blame("source"), unable(error));
  } catch (const Error& error) {
    return unable(error);
  }
  spec.is_from_source = true;
  const bool downloaded = is_remote(origin.source);
  if (keep_mode && !downloaded) spec.metadata.permissions.mode = require_stat(path, true).st_mode & ALLPERMS;
  Plan planned = plan_file(context, std::move(spec));
  if (keep_source || !downloaded) return planned;
  return {[planned] { return planned.preview(); },
          [planned, path, &context] {
            Outcome outcome = planned.apply();
            drop_download(context, path);
            return outcome;
          }};
}

void add_managed_state(Registry& registry) { registry.add(kStates); }

}  // namespace brine::file
