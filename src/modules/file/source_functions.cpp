// The functions for hashes, sources and differences.
#include "func/registry.h"
#include "host/url.h"
#include "modules/file/arguments.h"
#include "modules/file/source.h"
#include "modules/file/tolerance.h"

namespace brine::file {
namespace {

Value as_value(const Checksum& sum) { return Dict{{"hash_type", sum.algorithm}, {"hsum", sum.hex}}; }

Value get_hash(Context&, const Args& args) { return host::file_digest(path_argument(args), args.text("form")); }

Value check_hash(Context&, const Args& args) {
  if (!args["file_hash"].is_str()) refuse("file_hash", "hash must be a string");
  const std::string text = replace_all(args.text("file_hash"), ":", "=");
  const Partition parts = partition(text, "=");
  const auto sum =
      parts.found ? Checksum{std::string(parts.before), ascii_lower(parts.after)} : Checksum::from_hex(text);
  if (!sum)
    refuse("file_hash", "Hash {} could not be matched to a supported hash type: {}", text, Checksum::supported());
  return host::file_digest(path_argument(args), sum->algorithm) == sum->hex;
}

Value get_source_sum(Context& context, const Args& args) {
  Origin origin = Origin::with_hash(args, args.text("source"), args.text("saltenv"));
  origin.verify_ssl = args.flag("verify_ssl");
  return as_value(origin.checksum(context, args.text("file_name")));
}

Value extract_hash(Context&, const Args& args) {
  const auto sum =
      find_checksum(host::read_file(path_argument(args, "hash_fn")), text_if_set(args, "hash_type").value_or(""),
                    args.text("file_name"), args.text("source"), args.optional_text("source_hash_name").value_or(""));
  return sum ? as_value(*sum) : Value();
}

Value source_list(Context& context, const Args& args) {
  if (!args["source"].is_sequence()) return Value::tuple({args["source"], args["source_hash"]});
  Origin origin{.hash = args["source_hash"], .saltenv = args.text("saltenv")};
  origin.choose(context, args["source"]);
  return Value::tuple({origin.source, origin.hash});
}

Value get_diff(Context& context, const Args& args) {
  const auto local = [&](std::string_view parameter) {
    const std::string source = args.text(parameter);
    const std::string hash = args.optional_text(fmt::format("source_hash_{}", parameter)).value_or("");
    const auto path =
        fetch(context, source, args.text("saltenv"), {Checksum::from_hex(hash.substr(hash.find('=') + 1))});
    if (!path) fail(Fault::Command, "File {} not found", redact_url(source));
    return *path;
  };
  const std::string before = local("file1"), after = local("file2");
  const Tolerance tolerance(args);
  if (host::same_contents(before, after)) return tolerance.any() ? Value::tuple({false, ""}) : "";
  if (args.flag("template") && context.option("obfuscate_templates").truthy()) return "<Obfuscated Template>";
  if (!args.flag("show_changes")) return "<show_changes=False>";
  const Body old_body = Body::of_file(before), new_body = Body::of_file(after);
  const Value diff = new_body.diff_from(old_body, args.flag("show_filenames"));
  return tolerance.any() ? Value::tuple({!tolerance.covers(old_body, new_body), diff}) : diff;
}

constexpr Param kPath{"path", "The file."};
constexpr Param kForm{"form='sha256'", "The algorithm."};
constexpr Param kSaltenv{"saltenv='base'", "The environment of salt:// sources."};
constexpr Param kFileName{"file_name=''", "The file that the hash is for."};
constexpr Param kSource{"source=''", "That file's source."};
constexpr Param kHashName{"source_hash_name=None", "The name to look for, before those two."};

constexpr FunctionDef kFunctions[] = {
    {"file.get_hash", "A file's hash.", {kPath, kForm, {"chunk_size=65536", "Tuning.", Support::NoEffect}}, get_hash},
    {"file.get_sum",
     "A file's hash, or 'File not found'.",
     {kPath, kForm},
     [](Context& context, const Args& args) {
       return host::is_file(path_argument(args)) ? get_hash(context, args) : Value("File not found");
     }},
    {"file.check_hash",
     "Whether a file has a hash.",
     {kPath, {"file_hash", "The hash, alone or after its type and = or :."}},
     check_hash},
    {"file.get_source_sum",
     "The hash that a state's `source_hash` stands for.",
     {kFileName,
      kSource,
      {"source_hash=None", "A hash, or the path or URL of a file of hashes."},
      kHashName,
      kSaltenv,
      {"verify_ssl=True", "Check the server's certificate."},
      kSourceHashSig,
      kSignedByAny,
      kSignedByAll,
      kKeyring,
      kGnupgHome,
      kSigBackend},
     get_source_sum},
    {"file.extract_hash",
     "Find a hash in a file of hashes.",
     {{"hash_fn", "That file."},
      {"hash_type='sha256'", "The algorithm, or '' for any."},
      kFileName,
      kSource,
      kHashName},
     extract_hash},
    {"file.source_list",
     "The first source in a list that exists, with its hash.",
     {{"source", "The sources."},
      {"source_hash", "The hash of those that have none of their own."},
      {"saltenv", "The environment."}},
     source_list},
    {"file.apply_template_on_contents",
     "Render some text as a template.",
     {{"contents", "The text."},
      {"template", "The engine."},
      {"context", "Variables, which win over `defaults`."},
      {"defaults", "Variables."},
      {"saltenv", "The environment of its imports."}},
     [](Context& context, const Args& args) {
       return Value(
           Template(args).render(context, make_source("<contents>", args.text("contents")), args.text("saltenv")));
     }},
    {"file.get_diff",
     "The unified difference between two files. With an `ignore_` parameter, whether it matters comes first.",
     {{"file1", "The old file's source."},
      {"file2", "The new file's source."},
      kSaltenv,
      {"show_filenames=True", "Name the files in the header."},
      {"show_changes=True", "False only says that they differ."},
      {"template=False", "Heed the `obfuscate_templates` option."},
      {"source_hash_file1=None", "A cached download with this hash is not fetched again."},
      {"source_hash_file2=None", "Likewise."},
      kIgnoreOrdering,
      kIgnoreWhitespace,
      kIgnoreComments},
     get_diff},
};

}  // namespace

void add_source_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::file
