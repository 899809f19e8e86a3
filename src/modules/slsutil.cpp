#include <algorithm>

#include "base/utf8.h"
#include "codec/serializers.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "host/source_file.h"
#include "modules/file/fetch.h"
#include "value/nested.h"
#include "value/order.h"
#include "value/text.h"
#include "value/wrap.h"

namespace brine {
namespace {

const Dict& mapping(const Value& value) {
  if (!value.is_dict()) fail(Fault::Type, "Cannot update using non-dict types in dictupdate.update()");
  return value.as_dict();
}

Value update(Context& /*context*/, const Args& args) {
  mapping(args["dest"]);
  merge_into(args["dest"].as_dict(), mapping(args["upd"]), args.flag("recursive_update") ? "recurse" : "overwrite",
             args.flag("merge_lists"));
  return args["dest"];
}

Dict merged(const Value& below, const Value& above, const Args& args) {
  const bool aggregates = args["strategy"] == "smart" && contains(args.text("renderer"), "yamlex");
  return merge(mapping(below), mapping(above), aggregates ? "aggregate" : args.text("strategy"),
               args.flag("merge_lists"));
}

Value merge_all(Context& /*context*/, const Args& args) {
  Value all = Dict();
  for (const Value& each : iterate(args["lst"])) all = merged(all, each, args);
  return all;
}

Value renderer(Context& context, const Args& args) {
  if (args.flag("path") == args.flag("string")) {
    fail(Fault::Invocation, "{}",
         args.flag("path") ? "Must not pass both path and string." : "Must pass path or string.");
  }
  const std::string saltenv = str(args.extra().get("saltenv", "base"));
  SourceRef source;
  if (args.flag("string")) {
    source = make_source("<string>", args.text("string"));
  } else if (const std::optional<SaltUrl> url = SaltUrl::parse(args.text("path"), saltenv)) {
    source = context.files->read(url->saltenv, url->path);
  } else if (const std::optional<std::string> path = file::fetch(context, args.text("path"), saltenv)) {
    source = host::read_source(*path);
  }
  if (!source) fail(Fault::Command, "Template does not exist: {}", args["path"]);
  Dict variables = args.extra();
  if (const Value more = variables.take("context"); more.is_dict()) variables.update(more.as_dict());
  return context.renderer.render_data(context, args.text("default_renderer"), source, std::move(variables), saltenv);
}

const Serializer& serializer_of(const Args& args) {
  const Serializer* found = find_serializer(args.text("serializer"));
  if (!found) fail(Fault::Command, "Serializer '{}' not found.", args["serializer"]);
  return *found;
}

Value deserialize(Context& /*context*/, const Args& args) {
  const Serializer& serializer = serializer_of(args);
  if (!serializer.deserialize) fail(Fault::Command, "Serializer '{}' does not implement deserialize.", serializer.name);
  return serializer.deserialize(args.text("stream_or_string"), args.extra());
}

Value banner(Context& /*context*/, const Args& args) {
  const std::string comment = args.text("commentchar");
  const std::string left(trim_right(comment));
  const std::string right(trim(comment));
  const auto length = [](std::string_view part) { return static_cast<int64_t>(utf8::length(part)); };
  const int64_t inner = args.integer("width") - length(left) - length(right);
  if (inner <= 2) Args::reject("width", "Width is too small to render banner");

  const std::string fill = args.text("borderchar");
  const std::string border = comment + text::repeat(fill.substr(0, utf8::offset_of(fill, 1)), inner) + right;
  const std::string spacer = comment + text::repeat(" ", args.integer("width") - 2 * length(comment)) + comment;
  Strings lines = to_strings(args["blockstart"]);
  const auto add_paragraph = [&](const std::string& words, text::Side padded) {
    lines.push_back(spacer);
    for (const std::string& line : text::wrap(words, {.width = static_cast<size_t>(inner - 2)})) {
      lines.push_back(fmt::format("{} {} {}", left, text::pad(line, inner - 2, padded), right));
    }
  };
  lines.push_back(border);
  add_paragraph(args.optional_text("title").value_or("THIS FILE IS MANAGED BY SALT - DO NOT EDIT"), text::Side::Both);
  add_paragraph(
      args.optional_text("text").value_or("The contents of this file are managed by Salt. Any changes to this "
                                          "file may be overwritten automatically and without warning."),
      text::Side::Right);
  lines.push_back(border);
  if (!args["blockend"].is_none()) lines.push_back(args.text("blockend"));
  return join(lines, "\n") + (args.flag("newline") ? "\n" : "");
}

bool is_served_file(Context& context, const Args& args, const std::string& path) {
  return context.files->find(args.text("saltenv"), path).has_value();
}

bool is_served_folder(Context& context, const Args& args, const std::string& path) {
  return std::ranges::binary_search(context.files->list(args.text("saltenv"), path::dirname(path)).directories, path);
}

bool is_served(Context& context, const Args& args, const std::string& path) {
  return is_served_file(context, args, path) || is_served_folder(context, args, path);
}

template <auto kTest>
Value test_path(Context& context, const Args& args) {
  return kTest(context, args, args.text("path"));
}

Value findup(Context& context, const Args& args) {
  std::string folder = args.flag("startpath") ? path::normalize(args.text("startpath")) : "";
  if (folder == ".") folder.clear();
  if (!folder.empty() && !is_served(context, args, folder)) {
    fail(Fault::Invocation, "Starting path not found in the state tree: {}", folder);
  }
  for (;; folder = path::dirname(folder)) {
    for (const std::string& name : to_strings(args["filenames"])) {
      if (const std::string candidate = path::join(folder, name); is_served(context, args, candidate)) return candidate;
    }
    if (folder.empty()) fail(Fault::Command, "File pattern(s) not found in path ancestry");
  }
}

constexpr Param kMergeLists = {"merge_lists=False", "Join lists."};
constexpr Param kMergeParams[] = {{"strategy='smart'", "smart, recurse, list, overwrite, aggregate or none."},
                                  {"renderer='yaml'", "With yamlex, smart means aggregate."},
                                  kMergeLists};
constexpr Param kSerializer = {"serializer", "Such as yaml or json."};
constexpr Param kOptions = {"**mod_kwargs", "The serializer's options."};
constexpr Param kSaltenv = {"saltenv='base'", "The environment to look in."};
constexpr Param kPathParams[] = {{"path", "Relative to the file roots."}, kSaltenv};

constexpr FunctionDef kFunctions[] = {
    {"slsutil.update",
     "Merge one mapping into another, in place.",
     {{"dest", "The one to change."},
      {"upd", "The one that wins."},
      {"recursive_update=True", "Merge the mappings inside too."},
      kMergeLists},
     update},
    {"slsutil.merge",
     "Two mappings, merged.",
     {{"obj_a", "The one below."}, {"obj_b", "The one that wins."}},
     [](Context&, const Args& args) { return Value(merged(args["obj_a"], args["obj_b"], args)); },
     kMergeParams},
    {"slsutil.merge_all", "A list of mappings, merged.", {{"lst", "Later ones win."}}, merge_all, kMergeParams},
    {"slsutil.renderer",
     "Render a file or a string.",
     {{"path=None", "A path or URL."},
      {"string=None", "The text itself."},
      {"default_renderer='jinja|yaml'", "The pipe, unless a shebang line names one."},
      {"**kwargs", "Variables for the template, and saltenv."}},
     renderer},
    {"slsutil.serialize",
     "Data as text.",
     {kSerializer, {"obj", "The data."}, kOptions},
     [](Context&, const Args& args) { return serializer_of(args).serialize(args["obj"], args.extra()); }},
    {"slsutil.deserialize", "Text as data.", {kSerializer, {"stream_or_string", "The text."}, kOptions}, deserialize},
    {"slsutil.banner",
     "A boxed comment that says a file is managed.",
     {{"width=72", "In characters."},
      {"commentchar='#'", "Starts and ends each line."},
      {"borderchar='#'", "Fills the top and bottom."},
      {"blockstart=None", "A line to put before."},
      {"blockend=None", "A line to put after."},
      {"title=None", "The centred heading."},
      {"text=None", "The paragraph."},
      {"newline=False", "End with a newline."}},
     banner},
    {"slsutil.boolstr",
     "One of two words, by the truth of a value.",
     {{"value", "The value."}, {"true='true'", "The word if it is true."}, {"false='false'", "The word if it is not."}},
     [](Context&, const Args& args) { return args[args.flag("value") ? "true" : "false"]; }},
    {"slsutil.file_exists", "Whether the file roots have a file.", {}, test_path<is_served_file>, kPathParams},
    {"slsutil.dir_exists", "Whether the file roots have a folder.", {}, test_path<is_served_folder>, kPathParams},
    {"slsutil.path_exists", "Whether the file roots have a file or folder.", {}, test_path<is_served>, kPathParams},
    {"slsutil.findup",
     "The nearest file of a name, from a folder of the file roots upwards.",
     {{"startpath", "The folder."}, {"filenames", "A name, or several."}, kSaltenv},
     findup},
};

}  // namespace

void add_slsutil_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
