// The debconf execution module.
#include "func/registry.h"
#include "host/files.h"
#include "modules/arguments.h"
#include "modules/tool.h"

namespace brine {
namespace {

// The records of one of debconf's files, by name. Reading them takes no lock, and no Perl.
Dict records_in(std::string_view file) {
  const std::string text = host::try_read_file(fmt::format("/var/cache/debconf/{}", file)).value_or("");
  Dict records;
  for (const std::string_view paragraph : split(text, "\n\n")) {
    Dict fields;
    for (const std::string_view line : split_lines(paragraph)) {
      const auto [key, value, found] = partition(line, ":");
      // Templates also hold their text in every language.
      if (found && key.find_first_of(" -") == std::string_view::npos)
        fields.set(key, value.substr(value.starts_with(' ') ? 1 : 0));
    }
    if (const Value name = fields.get("Name"); name.truthy()) records.set(name, std::move(fields));
  }
  return records;
}

Dict selections(bool with_empty) {
  const Dict templates = records_in("templates.dat");
  Dict questions = records_in("config.dat");
  questions.update(records_in("passwords.dat"));
  Dict by_package;
  for (const auto& [name, record] : questions) {
    const Dict& question = record.as_dict();
    const Value form = templates.get(question.get("Template"), Dict());
    const Value type = form.as_dict().get("Type");
    const Value value = question.get("Value", form.as_dict().get("Default", ""));
    if (type.is_none() || type == "title" || type == "text" || !(with_empty || value.truthy())) continue;
    for (const std::string& owner : comma_list(question.get("Owners")))
      by_package.ensure(owner, List()).as_list().emplace_back(List{name, type, value});
  }
  return by_package;
}

bool load(Context& context, std::string lines) {
  const host::Finished done = run_tool(context, {.argv = {"debconf-set-selections"}, .input = std::move(lines)});
  // It skips a line that it cannot use, and still exits with 0.
  return done.status == 0 && !contains(done.err, "skipping line") && !contains(done.err, "parse error");
}

Value set_answer(Context& context, const Args& args) {
  Strings words;
  for (const char* parameter : {"package", "question", "type"}) {
    words.push_back(args.text(parameter));
    if (split_words(words.back()).size() != 1) Args::reject(parameter, fmt::format("'{}' must be one word", parameter));
  }
  words.push_back(args.text("value"));
  for (const Value& word : args.rest()) words.push_back(str(word));
  const std::string line = join(words, " ");
  if (contains(line, "\n") || line.ends_with('\\'))
    Args::reject("value", "A debconf answer must be one line, and not end with a backslash");
  return load(context, line + "\n");
}

Value set_file(Context& context, const Args& args) {
  const Value cached = context.call("cp.cache_file", {args["path"], args["saltenv"]});
  return cached.truthy() && load(context, host::read_file(str(cached)));
}

Value set_template(Context& context, const Args& args) {
  Dict keywords = user_keywords(args.extra());
  for (const char* parameter : {"defaults", "context"}) {
    if (args.flag(parameter)) keywords.update(args[parameter].as_dict());
  }
  keywords.update({{"template", args["template"]}, {"saltenv", args["saltenv"]}});
  const host::TemporaryFile rendered;
  return context.call("cp.get_template", {args["path"], rendered.path()}, keywords).truthy() &&
         load(context, host::read_file(rendered.path()));
}

std::optional<std::string> unavailable(Context&) {
  if (host::which("debconf-set-selections")) return std::nullopt;
  return "debconf is not installed";
}

constexpr Param kPath{"path", "The path or URL of a file in the format of debconf-set-selections."};
constexpr Param kSaltenv{"saltenv='base'", "The environment of a salt:// path."};

constexpr FunctionDef kFunctions[] = {
    {"debconf.get_selections",
     "Every question with its type and answer, by package.",
     {{"fetchempty=True", "Include those whose answer is empty."}},
     [](Context&, const Args& args) -> Value { return selections(args.flag("fetchempty")); },
     {},
     unavailable},
    {"debconf.show",
     "A package's questions with their types and answers, or None.",
     {{"name", "The package."}},
     [](Context&, const Args& args) { return selections(true).get(args.text("name")); },
     {},
     unavailable},
    {"debconf.set",
     "Answer a question. Returns whether that worked.",
     {{"package", "The package that asks."},
      {"question", "The question's name."},
      {"type", "Such as string, boolean or select."},
      {"value", "The answer."},
      {"*extra", "Further words of the answer."}},
     set_answer,
     {},
     unavailable},
    {"debconf.set_file",
     "Load answers from a file. Returns whether that worked.",
     {kPath, kSaltenv},
     set_file,
     {},
     unavailable},
    {"debconf.set_template",
     "Load answers from a template. Returns whether that worked.",
     {kPath,
      {"template", "The engine."},
      {"context", "Variables for the template."},
      {"defaults", "Variables that `context` may override."},
      kSaltenv,
      {"**kwargs", "Further variables."}},
     set_template,
     {},
     unavailable},
};

}  // namespace

void add_debconf_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
