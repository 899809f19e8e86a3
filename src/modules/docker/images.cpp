// The docker module's images, and the registries that they come from.
#include <algorithm>

#include "base/digest.h"
#include "base/regex.h"
#include "codec/json.h"
#include "host/path.h"
#include "host/tree.h"
#include "modules/arguments.h"
#include "modules/docker/engine.h"
#include "modules/tool.h"
#include "modules/words.h"
#include "value/set.h"

namespace brine::docker {
namespace {

constexpr std::string_view kHub = "https://index.docker.io/v1/";

std::string at(const Args& args, std::string_view action = {}) { return route("images", args["name"], action); }

// What `docker login` has stored.
Value client_config() {
  const char* const folder = std::getenv("DOCKER_CONFIG");
  const std::optional<std::string> text =
      host::try_read_file(path::join(folder ? folder : path::expand_user("~/.docker"), "config.json"));
  return text ? json::load(*text) : Value();
}

std::string host_of(const Value& registry) { return Regex(R"(^\w+://|/.*)").substitute(str(registry), "").text; }

Dict credentials_for(const Value& config, const std::string& registry) {
  Dict credentials = {{"serveraddress", registry}};
  if (const Value helper = entries(field(config, "credHelpers")).get(registry, field(config, "credsStore"));
      helper.truthy()) {
    const host::Finished done =
        ask_tool({.argv = {fmt::format("docker-credential-{}", helper), "get"}, .input = registry});
    const Value found = done.status == 0 ? json::load(done.out) : Value(), user = field(found, "Username");
    if (user == "<token>") return {{"identitytoken", field(found, "Secret")}};
    if (user.truthy()) credentials.update({{"username", user}, {"password", field(found, "Secret")}});
  }
  for (const auto& [name, entry] : entries(field(config, "auths"))) {
    if (host_of(name) != host_of(registry) || !field(entry, "auth").truthy()) continue;
    const std::string pair = base64_decode(str(field(entry, "auth"))).value_or("");
    const auto [user, password, found] = partition(pair, ":");
    credentials.update({{"username", user}, {"password", password}, {"identitytoken", field(entry, "identitytoken")}});
  }
  return credentials;
}

std::string header_value(const Dict& data) {
  return replace_all(replace_all(base64_encode(json::dump(data)), "+", "-"), "/", "_");
}

struct Reference {
  std::string repository, tag;  // The tag may be a digest.

  explicit Reference(const std::string& image) {
    const Regex::Match match =
        Regex(R"((.*?)(?::[^:/@]*(?=@))?(?:@(.*)|:([^:/]*))?)", Regex::kDotAll).full_match(image).value();
    repository = match.group(1);
    tag = match.groups[2].value_or(match.groups[3].value_or("latest"));
  }

  std::string registry() const {
    const auto [first, rest, found] = partition(repository, "/");
    const bool is_host = found && (first.find_first_of(".:") != std::string_view::npos || first == "localhost");
    return std::string(is_host && first != "docker.io" ? first : kHub);
  }
};

// What the events of a pull or push say of each layer.
Dict transfer(const Engine& engine, const Args& args, const Reference& image, http::Request request,
              const std::string& done) {
  const Stopwatch stopwatch;
  request.headers.emplace_back("X-Registry-Auth", header_value(credentials_for(client_config(), image.registry())));
  const List events = engine.follow(request);
  Dict result = {{"Time_Elapsed", stopwatch.seconds()}, {"retcode", 0}};
  for (const Value& event : events) {
    const std::string status = str(field(event, "status"));
    if (status.starts_with("Status: ")) result.set("Status", partition(status, " ").after);
    const bool is_old = ascii_lower(status).ends_with("already exists");
    if (!is_old && status != "Pull complete" && status != "Pushed") continue;
    result.ensure("Layers", Dict())
        .as_dict()
        .ensure(is_old ? "Already_" + done : done, List())
        .as_list()
        .push_back(field(event, "id"));
  }
  if (args.flag("api_response")) result.set("API_Response", events);
  return result;
}

Value pull(Context& context, const Args& args) {
  const Engine engine(context);
  const Reference image(args.text("image"));
  return transfer(engine, args, image,
                  engine.prepare("POST", "/images/create", {{"fromImage", image.repository}, {"tag", image.tag}}),
                  "Pulled");
}

// Without a tag, all of the repository's are sent.
Value push(Context& context, const Args& args) {
  const Engine engine(context);
  const Reference image(args.text("image"));
  const Value tag = args["image"] == image.repository ? Value() : image.tag;
  return transfer(engine, args, image,
                  engine.prepare("POST", route("images", image.repository, "push"), {{"tag", tag}}), "Pushed");
}

List tags_of(const Value& image) {
  List tags = listify(field(image, "RepoTags"));
  std::erase(tags, Value("<none>:<none>"));
  return tags;
}

Dict listed(Context& context, bool all, const Value& filters = {}) {
  Dict images;
  for (const Value& entry :
       listify(Engine(context).get("/images/json", {{"all", all}, {"filters", encode_filters(filters)}}))) {
    add_readable_fields(entry.as_dict());
    if (all || filters.truthy() || !tags_of(entry).empty()) images.set(entry.as_dict().take("Id").value(), entry);
  }
  return images;
}

Value all_tags(const Dict& images) {
  List tags;
  for (const auto& [id, image] : images) std::ranges::copy(tags_of(image), std::back_inserter(tags));
  return sorted(tags);
}

List missing_from(const Value& later, const Value& earlier) { return iterate(Set::difference(earlier, later)); }

Value inspect(Context& context, const Args& args) {
  Value image = Engine(context).get(at(args, "json"));
  add_readable_fields(image.as_dict());
  return image;
}

Value images(Context& context, const Args& args) {
  Dict found = listed(context, args.flag("all"));
  for (const auto& [id, entry] : found) {
    if (args.flag("verbose")) entry.as_dict().set("Info", find_image(context, id));
  }
  return found;
}

Value resolve_tag(Context& context, const Args& args) {
  const Value image = find_image(context, args["name"]);
  if (image.is_none()) return false;
  const List tags = tags_of(image).empty() ? List{field(image, "Id")} : tags_of(image);
  return args.flag("all") ? tags : tags[0];
}

// Oldest first.
List steps_of(Context& context, const Args& args) {
  List steps = listify(Engine(context).get(at(args, "history")));
  std::ranges::reverse(steps);
  return steps;
}

Value history(Context& context, const Args& args) {
  List steps = steps_of(context, args);
  for (Value& step : steps) {
    const Value made_by = step.as_dict().take("CreatedBy").value_or("");
    step.as_dict().set("Command", made_by.truthy()
                                      ? Regex(R"(^/bin/sh -c (#\(nop\) )?)").substitute(str(made_by), "").text
                                      : "FROM scratch");
    add_readable_fields(step.as_dict());
    if (args.flag("quiet")) step = field(step, "Command");
  }
  return steps;
}

Value layers(Context& context, const Args& args) {
  List steps = steps_of(context, args);
  for (Value& step : steps) step = short_id(field(step, "Id"));
  return steps;
}

Value depends(Context& context, const Args& args) {
  const Value id = field(inspect(context, args), "Id");
  List containers, children;
  for (const Value& container : listify(Engine(context).get("/containers/json", {{"all", true}}))) {
    if (field(container, "ImageID") == id) containers.emplace_back(trim_left(str(field(container, "Names:0")), "/"));
  }
  for (const auto& [other, image] : listed(context, true)) {
    if (field(image, "ParentId") == id) children.emplace_back(short_id(other));
  }
  return Dict{{"Containers", containers}, {"Images", children}};
}

Value rmi(Context& context, const Args& args) {
  const Dict before = listed(context, true);
  List errors;
  for (const Value& name : args.rest()) {
    try {
      Engine(context).remove(route("images", name), {{"force", args.flag("force")}, {"noprune", !args.flag("prune")}});
    } catch (const Error& error) {
      errors.emplace_back(error.message());
    }
  }
  const Dict after = listed(context, true);
  Dict result = {{"Layers", missing_from(after, before)},
                 {"Tags", missing_from(all_tags(after), all_tags(before))},
                 {"retcode", context.retcode() = !errors.empty()}};
  if (!errors.empty()) result.set("Errors", errors);
  return result;
}

Value dangling(Context& context, const Args& args) {
  Dict found;
  for (const auto& [id, image] : listed(context, false, Dict{{"dangling", true}})) {
    found.set(short_id(id), args.flag("prune")
                                ? Dict{{"Removed", context.call("docker.rmi", {id}, {{"force", args["force"]}})}}
                                : Dict());
  }
  return args.flag("prune") ? Value(found) : found.keys();
}

Value tag_image(const Engine& engine, const Value& image, const Args& args) {
  engine.post(route("images", image, "tag"), {{"repo", args.text("repository")}, {"tag", args.text("tag")}});
  return fmt::format("{}:{}", args["repository"], args["tag"]);
}

Value commit(Context& context, const Args& args) {
  const Stopwatch stopwatch;
  const Dict query = {{"container", args.text("name")},
                      {"repo", args.text("repository")},
                      {"tag", args.text("tag")},
                      {"comment", args["message"]},
                      {"author", args["author"]}};
  return Dict{{"Id", field(Engine(context).post("/commit", query, Dict()), "Id")},
              {"Time_Elapsed", stopwatch.seconds()}};
}

List send_archive(const Engine& engine, http::Request request, const std::string& file) {
  request.headers.emplace_back("Content-Type", "application/x-tar");
  request.body_file = file;
  return engine.follow(request);
}

Value import_archive(Context& context, const Args& args) {
  const Stopwatch stopwatch;
  const Engine engine(context);
  const std::string image = fmt::format("{}:{}", args["repository"], args["tag"]);
  const List events =
      send_archive(engine, engine.prepare("POST", "/images/create", {{"fromSrc", "-"}, {"repo", image}}),
                   fetched(context, args, "source", context.saltenv()));
  Dict result = {
      {"Time_Elapsed", stopwatch.seconds()}, {"Image", image}, {"Id", field(find_image(engine, image), "Id")}};
  if (args.flag("api_response")) result.set("API_Response", events);
  return result;
}

// The first group of each match in what a task has printed.
List printed(const List& events, std::string_view pattern) {
  List found;
  for (const Value& event : events) {
    const std::string line = str(field(event, "stream"));
    if (const std::optional<Regex::Match> match = Regex(pattern).search(line)) found.emplace_back(match->group(1));
  }
  return found;
}

Value load(Context& context, const Args& args) {
  const Stopwatch stopwatch;
  const Engine engine(context);
  if (args.flag("repository") != args.flag("tag"))
    Args::reject("tag", "If tagging, both a repository and tag are required");
  const Dict before = listed(context, true);
  const List events = send_archive(engine, engine.prepare("POST", "/images/load", {{"quiet", true}}),
                                   fetched(context, args, "path", context.saltenv()));
  List fresh = missing_from(before, listed(context, true));
  for (Value& id : fresh) id = short_id(id);
  Dict result = {{"Time_Elapsed", stopwatch.seconds()}, {"Path", args["path"]}, {"Layers", fresh}}, loaded;
  if (!args.flag("tag")) return result;
  for (const Value& name : printed(events, R"(^Loaded image(?: ID)?: (\S+))"))
    loaded.set(field(find_image(engine, name), "Id"), true);
  if (loaded.size() == 1) {
    result.set("Image", tag_image(engine, loaded.begin()->key, args));
  } else {
    result.set("Warning", fmt::format("{} images were loaded, so none was tagged", loaded.size()));
  }
  return result;
}

// A line of .dockerignore, which also covers all that lies below what it matches.
Regex ignore_pattern(std::string_view line) {
  const std::string glob = path::normalize(trim_left(line, "/"));
  std::string pattern;
  Regex(R"(\*\*/?|\[[^]]+\]|\\?.)").for_each(glob, [&](const Regex::Match& match) {
    const std::string_view token = match.group(0);
    pattern += token == "**/"  ? "(.*/)?"
               : token == "**" ? ".*"
               : token == "*"  ? "[^/]*"
               : token == "?"  ? "[^/]"
               : token.size() > 1 && token[0] == '['
                   ? std::string(token)
                   : Regex::escape(token.substr(token.size() > 1 && token[0] == '\\'));
    return true;
  });
  return Regex(pattern + "(/.*)?");
}

void pack_build_context(const std::string& folder, const std::string& dockerfile, const std::string& archive) {
  const std::string lines = host::try_read_file(path::join(folder, ".dockerignore")).value_or("");
  std::vector<std::pair<Regex, bool>> rules;
  for (const std::string_view raw : split_lines(lines)) {
    const std::string_view line = trim(raw);
    if (!line.empty() && !line.starts_with('#'))
      rules.emplace_back(ignore_pattern(line.substr(line.starts_with('!'))), line.starts_with('!'));
  }
  std::string names;
  host::walk(folder, [&](const host::TreeEntry& entry) {
    const std::string name = entry.path.substr(folder.size() + 1);
    bool is_sent = true;
    for (const auto& [pattern, is_exception] : rules) is_sent = pattern.full_match(name) ? is_exception : is_sent;
    if (is_sent || name == dockerfile) names.append(name).push_back('\0');
  });
  const host::Finished done =
      ask_tool({.argv = {"tar", "-cf", archive, "--no-recursion", "--null", "-T", "-"}, .cwd = folder, .input = names});
  if (done.status != 0) fail(Fault::Command, "{}", done.err);
}

Value build(Context& context, const Args& args) {
  const Stopwatch stopwatch;
  const Engine engine(context);
  if (args.flag("tag") && !args.flag("repository"))
    Args::reject("tag", "If tagging, both a repository and tag are required");
  const std::string source = args.text("path"),
                    dockerfile = path::normalize(args.optional_text("dockerfile").value_or("Dockerfile"));
  const bool is_remote = contains(source, "://") || source.starts_with("git@");
  if (!is_remote && !host::is_directory(source)) fail_for("path", fmt::format("{} is not a folder", source));
  Dict variables, logins;
  for (const auto& [name, value] : variables_in(args["buildargs"])) variables.set(name, value);
  const Value name = args.flag("repository")
                         ? Value(fmt::format("{}:{}", args["repository"], args.optional_text("tag").value_or("latest")))
                         : Value();
  http::Request request = engine.prepare("POST", "/build",
                                         {{"t", name},
                                          {"rm", args.flag("rm")},
                                          {"nocache", !args.flag("cache")},
                                          {"dockerfile", dockerfile},
                                          {"buildargs", variables},
                                          {"remote", is_remote ? source : Value()}});
  const Value config = client_config();
  for (const auto& [registry, unused] : entries(field(config, "auths")))
    logins.set(registry, credentials_for(config, str(registry)));
  if (!logins.empty()) request.headers.emplace_back("X-Registry-Config", header_value(logins));
  const host::TemporaryFile archive;
  if (!is_remote) pack_build_context(path::resolve(source), dockerfile, archive.path());
  const List events = send_archive(engine, request, archive.path()),
             built = printed(events, R"(^Successfully built (\S+))");
  if (built.empty()) fail(Fault::Command, "Build failed for {}", source);
  Dict result = {{"Time_Elapsed", stopwatch.seconds()},
                 {"Id", built.back()},
                 {"Image", tags_of(find_image(engine, built.back()))}};
  if (!args.flag("rm")) result.set("Intermediate_Containers", printed(events, R"(Running in (\S+))"));
  if (args.flag("api_response")) result.set("API_Response", events);
  return result;
}

Value search(Context& context, const Args& args) {
  Dict found;
  for (const Value& image : listify(Engine(context).get("/images/search", {{"term", args.text("name")}}))) {
    const bool is_official = field(image, "is_official").truthy(), is_trusted = field(image, "is_trusted").truthy();
    const bool is_limited = args.flag("official") || args.flag("trusted");
    if (is_limited && !(args.flag("official") && is_official) && !(args.flag("trusted") && is_trusted)) continue;
    found.set(field(image, "name"), Dict{{"Description", field(image, "description")},
                                         {"Official", is_official},
                                         {"Trusted", is_trusted},
                                         {"Stars", field(image, "star_count")}});
  }
  return found;
}

// Through Docker's own client, which knows where this machine keeps its credentials.
Value log_in_or_out(Context& context, const Args& args) {
  Dict known = entries(context.call("config.get", {"docker-registries"})), results;
  for (const auto& [key, more] : entries(context.call("config.option", {"*-docker-registries"}, {{"wildcard", true}})))
    known.update(entries(more));
  const bool logs_in = args.function() == "docker.login";
  List errors;
  for (const Value& registry : args.rest().empty() ? known.keys() : args.rest()) {
    const Value user = field(known.get(registry), "username"), password = field(known.get(registry), "password");
    if (!known.contains(registry) || (logs_in && (user.is_none() || password.is_none()))) {
      errors.emplace_back(fmt::format("No username and password found for registry '{}'", registry));
      continue;
    }
    const Strings words = logs_in ? Strings{"docker", "login", "--username=" + str(user), "--password-stdin"}
                                  : Strings{"docker", "logout"};
    const host::Finished done = ask_tool(
        {.argv = words + words_if(ascii_lower(str(registry)) != "hub", {"--", str(registry)}), .input = str(password)});
    results.set(registry, done.status == 0);
    if (done.status != 0) errors.emplace_back(done.err);
  }
  return Dict{{"retcode", context.retcode() = !errors.empty()}, {"Errors", errors}, {"Results", results}};
}

constexpr Param kName{"name", "The image's name or id."};
constexpr Param kImage{"image", "The image, as repository:tag."};
constexpr Param kRepository{"repository", "The new image's name."};
constexpr Param kAnyRepository{"repository=None", kRepository.doc};
constexpr Param kTag{"tag='latest'", "Its tag."};
constexpr Param kAnyTag{"tag=None", kTag.doc};
constexpr Param kEvents{"api_response=False", "Also return all that the daemon reported."};
constexpr Param kForce{"force=False", "Also if a stopped container uses it."};
constexpr Param kOnlyThoseBelow{"**kwargs", "Only those below."};
constexpr Param kRegistries{"*registries", "Entries of `docker-registries` in the pillar. By default, all."};

constexpr FunctionDef kFunctions[] = {
    {"docker.images",
     "The images, by id.",
     {{"verbose=False", "Add each one's inspection."}, kOnlyThoseBelow, {"all=False", "Also those without a tag."}},
     images},
    {"docker.list_tags",
     "The tags of all images.",
     {},
     [](Context& context, const Args&) { return all_tags(listed(context, false)); }},
    {"docker.inspect_image", "All that the daemon knows of an image.", {kName}, inspect},
    {"docker.resolve_image_id",
     "An image's id, or False.",
     {kName},
     [](Context& context, const Args& args) { return entries(find_image(context, args["name"])).get("Id", false); }},
    {"docker.resolve_tag",
     "An image's first tag, or else its id, or False.",
     {kName, kOnlyThoseBelow, {"all=False", "All of its tags."}},
     resolve_tag},
    {"docker.history", "The steps that made an image.", {kName, {"quiet=False", "Only their commands."}}, history},
    {"docker.layers", "The ids of those steps.", {kName}, layers},
    {"docker.depends", "The containers and images that need an image.", {kName}, depends},
    {"docker.dangling", "The images that nothing names.", {{"prune=False", "Remove them."}, kForce}, dangling},
    {"docker.rmi",
     "Remove tags, and the images that then have none.",
     {{"*names", "Tags or ids."}, kOnlyThoseBelow, kForce, {"prune=True", "Remove their untagged parents too."}},
     rmi},
    {"docker.tag",
     "Give an image another name.",
     {kName, kRepository, kTag, {"force=False", "A tag is always moved.", Support::NoEffect}},
     [](Context& context, const Args& args) { return Value(tag_image(context, args["name"], args).truthy()); }},
    {"docker.pull",
     "Fetch an image from its registry. Not tried on the real thing.",
     {kImage, kInsecure, kEvents, kClientTimeout},
     pull},
    {"docker.push",
     "Send an image to its registry. Not tried on the real thing.",
     {kImage, kInsecure, kEvents, kClientTimeout},
     push},
    {"docker.search",
     "Search Docker Hub. Not tried on the real thing.",
     {{"name", "A word."}, {"official=False", "Only official images."}, {"trusted=False", "Only trusted ones."}},
     search},
    {"docker.login", "Log in to registries. Not tried on the real thing.", {kRegistries}, log_in_or_out},
    {"docker.logout", "Log out of registries. Not tried on the real thing.", {kRegistries}, log_in_or_out},
    {"docker.build",
     "Build an image from a Dockerfile.",
     {{"path=None", "A folder, or the URL of a repository."},
      kAnyRepository,
      kAnyTag,
      {"cache=True", "Reuse earlier steps."},
      {"rm=True", "Remove the containers of the steps."},
      kEvents,
      {"fileobj=None", "A Python file.", Support::Refused},
      {"dockerfile=None", "Its path within the folder."},
      {"buildargs=None", "A dict of values for ARG."}},
     build},
    {"docker.commit",
     "Make an image of a container.",
     {{"name", "The container."}, kRepository, kTag, {"message=None", "A comment."}, {"author=None", "Its author."}},
     commit},
    {"docker.import",
     "Make an image of a tar archive of files.",
     {{"source", "A path or URL."}, kRepository, kTag, kEvents},
     import_archive},
    {"docker.load", "Load what `docker.save` wrote.", {{"path", "A path or URL."}, kAnyRepository, kAnyTag}, load},
    {"docker.save",
     "Write an image to a tar archive.",
     {kName},
     [](Context& context, const Args& args) { return Value(Engine(context).download(at(args, "get"), args)); },
     kArchive},
};

}  // namespace

void add_image_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::docker
