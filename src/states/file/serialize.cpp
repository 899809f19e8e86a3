// The states that write data: file.serialize and file.decode.
#include "base/charset.h"
#include "base/digest.h"
#include "codec/serializers.h"
#include "modules/arguments.h"
#include "states/file/delta.h"
#include "value/nested.h"

namespace brine::file {
namespace {

Dict options_from(const Args& args, std::string_view parameter) {
  if (!args.flag(parameter)) return {};
  return args[parameter].is_dict() ? args[parameter].as_dict() : repack_dictlist(args[parameter], parameter);
}

const Serializer& chosen_serializer(const Args& args) {
  if (args.flag("serializer") && args.flag("formatter"))
    refuse("formatter", "Only one of serializer and formatter are allowed");
  const std::string_view parameter = args.flag("formatter") ? "formatter" : "serializer";
  const std::string name = ascii_lower(text_if_set(args, parameter).value_or("yaml"));
  const Serializer* serializer = find_serializer(name);
  if (!serializer) {
    refuse(parameter,
           "The {} serializer could not be found. It either does not exist or its prerequisites are not installed.",
           name);
  }
  return *serializer;
}

Value chosen_dataset(const Context& context, const Args& args) {
  if (args.flag("dataset") && args.flag("dataset_pillar")) {
    refuse("dataset_pillar", "Only one of 'dataset' and 'dataset_pillar' is permitted");
  }
  if (!args.flag("dataset_pillar")) {
    if (args["dataset"].is_none()) refuse("dataset", "Neither 'dataset' nor 'dataset_pillar' was defined");
    return args["dataset"];
  }
  const Value dataset = traverse(context.pillar, args["dataset_pillar"]).value_or(Value());
  if (dataset.is_none()) refuse("dataset_pillar", "Pillar {} does not exist", args["dataset_pillar"]);
  return dataset;
}

Value read_existing(const Serializer& serializer, const Args& args, const std::string& name) {
  if (!serializer.deserialize)
    refuse("merge_if_exists", "merge_if_exists is not supported for the {} serializer", serializer.name);
  try {
    std::string text = host::read_file(name);
    if (args.flag("encoding") && serializer.name != "msgpack") text = charset::decode(text, args.text("encoding"));
    return serializer.deserialize(text, options_from(args, "deserializer_opts"));
  } catch (const Error& error) {
    refuse("merge_if_exists", "Failed to deserialize existing data: {}", error.message());
  }
}

Body serialized(const Serializer& serializer, const Value& dataset, const Args& args) {
  Dict options;
  if (serializer.name == "yaml") options = {{"default_flow_style", false}, {"allow_unicode", args.flag("encoding")}};
  if (serializer.name == "json") options = {{"indent", 2}, {"separators", List{",", ": "}}, {"sort_keys", true}};
  options.update(options_from(args, "serializer_opts"));
  const Value output = serializer.serialize(dataset, options);
  std::string bytes(output.as_str());
  if (output.is_bytes()) return Body::of_bytes(std::move(bytes));
  bytes += '\n';
  if (args.flag("encoding")) bytes = charset::encode(bytes, args.text("encoding"), args.text("encoding_errors"));
  return Body::of_bytes(std::move(bytes));
}

// {key: {old, new}} for each key that the merge adds or changes.
Dict merge_differences(const Dict& before, const Dict& after) {
  Dict found;
  for (const auto& [key, value] : after) {
    const Value old = before.get(key, "<_null_>");
    if (old == value) continue;
    found.set(key, old.is_dict() && value.is_dict() ? merge_differences(old.as_dict(), value.as_dict())
                                                    : Dict{{"new", value}, {"old", old}});
  }
  return found;
}

Plan plan_serialize(Context& context, const Args& args) {
  const std::string name = name_of(args, "file.serialize");
  if (!args.flag("create") && !host::is_file(name))
    return ok("File {} is not present and is not set for creation", name);
  const Serializer& serializer = chosen_serializer(args);
  Value dataset = chosen_dataset(context, args);
  const Value existing =
      args.flag("merge_if_exists") && host::is_file(name) ? read_existing(serializer, args, name) : Value();
  if (!existing.is_none()) {
    if (!existing.is_dict() || !dataset.is_dict()) refuse("merge_if_exists", "Only two dictionaries can be merged");
    dataset = merge(existing.as_dict(), dataset.as_dict(), "recurse");
  }
  // When a merge adds nothing, the file keeps its layout and comments.
  Plan plan =
      plan_file(context, {.name = name,
                          .body = dataset == existing ? Body::of_file(name) : serialized(serializer, dataset, args),
                          .metadata = {context, args["user"], args["group"], parse_mode(args["mode"], "mode")},
                          .makedirs = args.flag("makedirs"),
                          .show_changes = args.flag("show_changes"),
                          .backup = args["backup"],
                          .check = CheckCommand(args)});
  if (plan.is_settled() && !existing.is_none()) return plan.preview();
  const bool shows_merge = !existing.is_none() && args.flag("show_changes");
  plan = amended(std::move(plan), [=](Outcome& outcome) {
    if (!outcome.result) outcome.comment = "Dataset will be serialized and stored into " + name;
    if (shows_merge && outcome.changes.as_dict().contains("diff")) {
      outcome.changes.as_dict().set("diff", merge_differences(existing.as_dict(), dataset.as_dict()));
    }
  });
  if (args.flag("merge_if_exists") || !args.flag("deserializer_opts")) return plan;
  return with_warning(std::move(plan),
                      "The 'deserializer_opts' option is ignored unless merge_if_exists is set to True.");
}

Plan plan_decode(Context& context, const Args& args) {
  const std::string name = name_of(args, "file.decode");
  if (args.flag("encoded_data") == args.flag("contents_pillar")) {
    refuse("encoded_data", "Specify either the 'encoded_data' or 'contents_pillar' argument.");
  }
  const std::string_view parameter = args.flag("encoded_data") ? "encoded_data" : "contents_pillar";
  const std::optional<Value> encoded =
      args.flag("encoded_data") ? std::optional(args[parameter]) : traverse(context.pillar, args[parameter]);
  if (!encoded || encoded->is_none()) refuse(parameter, "Pillar data not found.");
  std::optional<std::string> bytes =
      base64_decode(encoded->is_bytes() ? std::string(encoded->as_str()) : str(*encoded));
  if (!bytes) refuse(parameter, "The data is not base64");

  const std::string algorithm = args.text("checksum");
  const std::string new_sum = hex_digest(algorithm, *bytes);
  const bool exists = host::is_file(name);
  if (exists && host::has_contents(name, *bytes)) return ok("File is in the correct state.");
  const Dict changes{{"old", exists ? Value(host::file_digest(name, algorithm)) : Value()}, {"new", new_sum}};
  return {would("File is set to be updated.").with_changes(exists ? changes : Dict()),
          [name, changes, decoded = std::move(*bytes)] {
            host::write_file(name, decoded);
            return ok("File was updated.").with_changes(changes);
          }};
}

constexpr StateDef kStates[] = {
    {"file.serialize",
     "Keep data in a file, as YAML, JSON or another format.",
     {{"name", "The file's path."},
      {"dataset=None", "The data."},
      {"dataset_pillar=None", "The pillar key that holds the data."},
      kUser,
      kGroup,
      kMode,
      {"backup=''", "`minion` keeps a dated copy of what is replaced."},
      kMakedirs,
      kShowChanges,
      {"create=True", "Whether a missing file is made."},
      {"merge_if_exists=False", "Merge the data into what the file holds."},
      {"encoding=None", "The file's encoding."},
      {"encoding_errors='strict'", "What happens to a character that the encoding lacks, by Python's names."},
      {"serializer=None", "yaml (the default), json, toml, configparser, keyvalue, python or msgpack."},
      {"serializer_opts=None", "Options for writing, as a list of one-entry dicts."},
      {"deserializer_opts=None", "Options for reading the file that is merged into."},
      {"check_cmd=None", "A command that must accept the new file, whose path is added to its arguments."},
      {"tmp_dir=None", "The folder of the copy that `check_cmd` is given."},
      {"tmp_ext=''", "The ending of that copy's name."},
      kStrayKeys,
      {"formatter=None", "An old name for `serializer`."}},
     plan_serialize},
    {"file.decode",
     "Keep a file's contents equal to some base64 data.",
     {{"name", "The file's path."},
      {"encoded_data=None", "The data."},
      {"contents_pillar=None", "The pillar key that holds the data."},
      {"encoding_type='base64'", "As in Salt, the data is always base64.", Support::NoEffect},
      {"checksum='md5'", "The hash by which the result shows the old and new contents."}},
     plan_decode},
};

}  // namespace

void add_serialize_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::file
