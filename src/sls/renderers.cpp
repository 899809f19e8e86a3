#include "sls/renderers.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "codec/toml.h"
#include "codec/yaml.h"
#include "func/registry.h"
#include "host/heap.h"
#include "host/path.h"
#include "jinja/jinja.h"
#include "value/order.h"

namespace brine {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

void add_standard_variables(const Context& context, Dict& variables, std::string_view saltenv) {
  variables.ensure("grains", context.grains);
  variables.ensure("pillar", context.pillar);
  variables.ensure("opts", context.opts);
  variables.ensure("saltenv", saltenv);
}

// A plugin has grains, pillar and opts of its own, which cost nothing unless it reads them.
Dict own_variables(Dict variables) {
  for (const std::string_view name : {"grains", "pillar", "opts"}) variables.erase(name);
  return variables;
}

// sls, tpldir and their kin.
void add_place_variables(const Source& source, std::string_view sls, Dict& variables) {
  const std::string file = sls.empty() ? path::basename(source.path) : source.name.empty() ? source.path : source.name;
  const std::string folder = path::dirname(file);
  variables.ensure("sls", sls);
  variables.ensure("proxy", Dict());
  variables.ensure("tplpath", source.path);
  variables.ensure("tplfile", file);
  variables.ensure("tpldir", folder.empty() ? "." : folder);
  variables.ensure("tpldot", replace_all(folder, "/", "."));
  variables.ensure("slspath", folder);
  variables.ensure("slsdotpath", replace_all(folder, "/", "."));
  variables.ensure("slscolonpath", replace_all(folder, "/", ":"));
  variables.ensure("sls_path", replace_all(folder, "/", "_"));
}

void require_utf8(const Source& source) {
  const size_t offset = utf8::find_invalid(source.text);
  if (offset == std::string::npos) return;
  Location location = SourcePos{&source, static_cast<uint32_t>(offset)}.locate();
  location.line_text = utf8::replace_invalid(location.line_text);
  throw Error(Error(Fault::Render, "The file is not UTF-8 text; save it as UTF-8").at(std::move(location)));
}

Strings stages_of(const Source& source, std::string_view default_pipe) {
  std::string_view text = source.text;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const bool has_shebang = text.starts_with("#!") && !text.starts_with("#!/");
  const std::string_view pipe = trim(has_shebang ? partition(text.substr(2), "\n").before : default_pipe);
  // The old names, such as yaml_jinja, are back to front.
  if (const auto [format, engine, is_old] = partition(pipe, "_"); engine == "jinja" || engine == "mako")
    return {std::string(engine), std::string(format)};
  Strings stages;
  for (const std::string_view stage : split(pipe, "|")) stages.emplace_back(trim(stage));
  return stages;
}

// Carries a file through the stages of a pipe: first as text, then as data.
class Pipeline {
 public:
  Pipeline(Context& context, SourceRef source, Dict variables, std::string_view saltenv)
      : context_(context), source_(std::move(source)), variables_(std::move(variables)), saltenv_(saltenv) {}

  Document run(std::string_view default_pipe) {
    if (trim(source_->text).empty()) return {Dict()};
    require_utf8(*source_);
    for (const std::string& stage : stages_of(*source_, default_pipe)) run_stage(stage);
    if (document_) return *document_;
    // Jinja writes every line end as \n. Where text is the result, Salt gives it those of the source again.
    const bool lost_crlf = contains(source_->text, "\r\n") && !contains(text().text, "\r\n");
    return {lost_crlf ? replace_all(text().text, "\n", "\r\n") : text().text};
  }

 private:
  void run_stage(const std::string& stage) {
    const auto [name, argline, has_argline] = partition(stage, " ");
    if (!is_allowed(std::string(name))) reject("The renderer '{}' is disallowed by configuration", stage);
    const std::string function = fmt::format("{}.render", name);
    try {
      if (context_.has_function(function, Plugin::Renderer)) return run_plugin(function, trim(argline));
    } catch (Error& error) {
      // A renderer of data may blame a path of keys in it.
      if (document_ && error.trace().empty())
        error.at(document_->locate(to_strings(Value::list_of(split(error.argument(), ":")))));
      throw;
    }
    if (document_) reject("The renderer '{}' takes text, but the one before it gives data", stage);
    if (stage == "jinja") {
      // Positions in a second template pass can only be those of the text that the first one made.
      const SourceRef input = text_ ? make_source(source_->path + " (rendered)", text_->text, source_->name) : source_;
      text_ = jinja::render(context_, {input, variables_, saltenv_, variables_.get("sls").truthy()});
      log::debug("Rendered data from file: {}:\n{}", source_->path, text_->text);
    } else if (stage == "yaml" || stage == "yamlex") {
      constexpr size_t kHeapPerByte = 60;  // For the values, and the chunks and results that come of them.
      host::expect_allocations(text().text.size() * kHeapPerByte);
      keep(yaml::load(text(), stage == "yaml" ? yaml::Mappings::Ordered : yaml::Mappings::Aggregating));
    } else if (stage == "toml") {
      keep(toml::load(text()));
    } else if (stage == "json") {
      std::string& json = text().text;
      // Blanked rather than cut, so that positions stay true.
      if (json.starts_with("#!")) std::fill(json.begin(), std::ranges::find(json, '\n'), ' ');
      keep(trim(json).empty() ? Value() : json::load(text()));
    } else {
      reject("The renderer {}",
             replace_all(context_.registry.describe_missing(context_, Plugin::Renderer, function), ".render'", "'"));
    }
  }

  // It is given the text or the data so far, and returns either.
  void run_plugin(const std::string& function, std::string_view argline) {
    Dict keywords{{"tmplpath", source_->path}, {"context", own_variables(variables_)}};
    if (!argline.empty()) keywords.set("argline", argline);
    const Value input = document_ ? document_->data : Value(text().text);
    const Value output =
        context_.call(Plugin::Renderer, function, {{input, saltenv_, variables_.get("sls")}, keywords});
    if (!output.is_str()) {
      document_ = {output.truthy() ? output : Dict(), document_ ? document_->provenance : nullptr};
    } else if (output != input) {
      document_.reset();
      text_ = Rendered::verbatim(make_source(source_->path + " (rendered)", str(output), source_->name));
    }
  }

  bool is_allowed(const std::string& stage) const {
    const Strings allowed = to_strings(context_.option("renderer_whitelist"));
    const Strings denied = to_strings(context_.option("renderer_blacklist"));
    return (allowed.empty() || std::ranges::count(allowed, stage)) && !std::ranges::count(denied, stage);
  }

  Rendered& text() {
    if (!text_) text_ = Rendered::verbatim(source_);
    return *text_;
  }

  void keep(const Value& data) {
    document_ = {data.truthy() ? data : Dict(), std::make_shared<Provenance>(std::move(*text_))};
  }

  [[noreturn]] void reject(fmt::format_string<const std::string&> message, const std::string& stage) const {
    throw Error(Error(Fault::Render, fmt::format(message, stage)).at(SourcePos{source_.get(), 0}.locate()));
  }

  Context& context_;
  SourceRef source_;
  Dict variables_;
  std::string saltenv_;
  std::optional<Rendered> text_;
  std::optional<Document> document_;
};

Document render_through(Context& context, std::string_view default_pipe, const SourceRef& source, std::string_view sls,
                        std::string_view saltenv, Dict variables) {
  add_standard_variables(context, variables, saltenv);
  add_place_variables(*source, sls, variables);
  return Pipeline(context, source, std::move(variables), saltenv).run(default_pipe);
}

}  // namespace

std::string Renderers::render_text(Context& context, std::string_view engine, SourceRef source, Dict variables,
                                   std::string_view saltenv) {
  require_utf8(*source);
  if (engine != "jinja") {
    const std::string function = fmt::format("{}.render_text", engine);
    if (!context.has_function(function, Plugin::Renderer)) {
      Extensions* extensions = context.registry.extensions();
      const std::string reason = extensions ? extensions->fault_in(Plugin::Renderer, engine) : "";
      fail(Fault::Unsupported, "Specified template format {} is not supported{}{}", engine, reason.empty() ? "" : ": ",
           reason);
    }
    return str(
        context.call(Plugin::Renderer, function,
                     {{source->text, saltenv}, {{"tmplpath", source->path}, {"context", own_variables(variables)}}}));
  }
  add_standard_variables(context, variables, saltenv);
  const bool is_sls = variables.get("sls").truthy();
  return jinja::render(context, {std::move(source), std::move(variables), std::string(saltenv), is_sls}).text;
}

Value Renderers::render_data(Context& context, std::string_view default_pipe, SourceRef source, Dict variables,
                             std::string_view saltenv) {
  return render_through(context, default_pipe, source, "", saltenv, std::move(variables)).data;
}

Strings Renderers::names(Context& context) {
  Strings all{"jinja", "json", "toml", "yaml", "yamlex"};
  for (const std::string& function : context.registry.names(context, Plugin::Renderer)) {
    if (function.ends_with(".render")) all.emplace_back(partition(function, ".").before);
  }
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

Document render_sls(Context& context, const SourceRef& source, std::string_view sls, std::string_view saltenv,
                    Dict variables) {
  return render_through(context, str(context.option("renderer")), source, sls, saltenv, std::move(variables));
}

}  // namespace brine
