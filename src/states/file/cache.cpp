// file.cached and file.not_cached.
#include "host/path.h"
#include "host/url.h"
#include "modules/file/source.h"
#include "states/file/common.h"

namespace brine::file {
namespace {

std::string local_path(const std::string& name) {
  return path::resolve(path::expand_user(name.substr(name.starts_with("file://") ? 7 : 0)));
}

// A local or salt:// file is read in place, so it only has to be there.
Outcome check_in_place(Context& context, const Origin& origin, const std::optional<Checksum>& expected) {
  const bool is_salt = origin.source.starts_with("salt://");
  const std::string path =
      is_salt ? fetch(context, origin.source, origin.saltenv).value_or(origin.source) : local_path(origin.source);
  if (!host::exists(path)) return failed("File {} is not present on the minion", path).blame("name");
  if (!expected) return ok("File {} is present on the minion", path);
  const std::string actual = host::file_digest(path, expected->algorithm);
  if (actual == expected->hex) return ok("File {} is present on the minion and has hash {}", path, actual);
  return failed("File {} is present on the minion, but the hash ({}) does not match the specified hash ({})", path,
                actual, expected->hex)
      .blame("source_hash");
}

Outcome download(Context& context, const Origin& origin, const std::optional<Checksum>& expected,
                 const std::string& path) {
  const std::string algorithm = expected ? expected->algorithm : str(context.option("hash_type"));
  const Value before = host::is_file(path) ? Value(host::file_digest(path, algorithm)) : Value();
  try {
    fetch(context, origin.source, origin.saltenv, {.expected = expected, .use_etag = origin.use_etag});
  } catch (const Error& error) {
    return failed("{}", error.message()).blame("name");
  }
  const std::string after = host::file_digest(path, algorithm);
  Outcome outcome = !expected ? ok("File is cached to {}", path)
                    : after == expected->hex
                        ? ok("File is already cached to {} with hash {}", path, after)
                        : failed("File is cached to {}, but the hash ({}) does not match the specified hash ({})", path,
                                 after, expected->hex)
                              .blame("source_hash");
  if (before != after) outcome.changes = Dict{{"hash", Dict{{"old", before}, {"new", after}}}};
  return outcome;
}

Plan plan_cached(Context& context, const Args& args) {
  Origin origin = Origin::with_hash(args, args.text("name"), args.text("saltenv"));
  origin.skip_verify = args.flag("skip_verify");
  origin.use_etag = args.flag("use_etag");
  const std::string shown = redact_url(origin.source);
  const auto expected =
      origin.hash.truthy() && !origin.skip_verify ? std::optional(origin.checksum(context, "")) : std::nullopt;
  if (!is_remote(origin.source)) return check_in_place(context, origin, expected);
  if (!expected && !origin.skip_verify && !origin.use_etag) {
    refuse("name",
           "Unable to verify upstream hash of source file {}, please set source_hash or set skip_verify or use_etag to "
           "True",
           shown);
  }
  const std::string path = download_path(context, origin.source, origin.saltenv);
  if (expected && expected->matches(path)) {
    return Plan::settled(ok("File already cached: {}", shown),
                         ok("File is already cached to {} with hash {}", path, expected->hex));
  }
  const std::string_view why = !host::is_file(path) ? "" : expected ? "Hashes don't match.\n" : "No hash found. ";
  return {would("{}File will be cached: {}", why, shown),
          [=, &context] { return download(context, origin, expected, path); }};
}

Plan plan_not_cached(Context& context, const Args& args) {
  const std::string name = args.text("name");
  if (!is_remote(name) && !name.starts_with("salt://"))
    return ok("File {} is a local path, no action taken", local_path(name));
  const std::string path = is_remote(name) ? download_path(context, name, args.text("saltenv")) : "";
  if (!host::is_file(path)) return ok("{} is not cached", redact_url(name));
  return {would("{} would be deleted", path).with_change("deleted", true), [path] {
            host::remove_all(path);
            return ok("{} was deleted", path).with_change("deleted", true);
          }};
}

constexpr StateDef kStates[] = {
    {"file.cached",
     "Keep a download in the minion's cache.",
     {{"name", "The source."},
      {"source_hash=''", "Its hash, or the path or URL of a file of hashes."},
      kSourceHashName,
      kSkipVerify,
      {"saltenv='base'", "The environment."},
      kUseEtag,
      kSourceHashSig,
      kSignedByAny,
      kSignedByAll,
      kKeyring,
      kGnupgHome,
      kSigBackend},
     plan_cached},
    {"file.not_cached",
     "Remove a download from the minion's cache.",
     {{"name", "The source."}, {"saltenv='base'", "The environment."}},
     plan_not_cached},
};

}  // namespace

void add_cache_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::file
