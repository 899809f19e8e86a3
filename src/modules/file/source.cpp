#include "modules/file/source.h"

#include "base/binary.h"
#include "base/regex.h"
#include "base/utf8.h"
#include "host/path.h"
#include "host/source_file.h"
#include "host/url.h"
#include "modules/file/arguments.h"

namespace brine::file {
namespace {

[[noreturn]] void refuse_hash_format(const Value& hash) {
  refuse("source_hash",
         "Source hash {} format is invalid. Give a hash, <hash_type>=<hash>, or the path or URL of a file of hashes. "
         "The supported hash types and lengths are: {}.",
         redact_url(str(hash)), Checksum::supported());
}

Checksum parse_checksum(const Value& hash) {
  const std::string text = str(hash);
  const Partition parts = partition(text, "=");
  const std::optional<Checksum> sum = Checksum::from_hex(trim(parts.found ? parts.after : parts.before));
  if (!sum) refuse_hash_format(hash);
  const std::string_view type = trim(parts.before);
  if (!parts.found || type == sum->algorithm) return *sum;
  if (!contains(", " + Checksum::supported(), fmt::format(", {} (", type))) {
    refuse("source_hash", "Invalid hash type '{}'. Supported hash types are: {}.", type, Checksum::supported());
  }
  refuse("source_hash", "Invalid length ({}) for hash type '{}'. Remove the hash type, or change it to '{}'",
         sum->hex.size(), type, sum->algorithm);
}

// As "HASH  name", as "name HASH", or in the BSD form "SHA256 (name) = HASH".
bool is_line_for(std::string_view line, std::string_view whole_name, std::string_view last_name,
                 std::string_view breaks) {
  if (whole_name.empty()) return false;
  if (line.size() > last_name.size() && line.ends_with(last_name)) {
    return contains(breaks, line.substr(line.size() - last_name.size() - 1, 1));
  }
  return split_words(line).front() == whole_name || contains(line, fmt::format("({})", last_name));
}

void verify_checksum(const Checksum& expected, const std::string& path, const Origin& origin) {
  const std::string actual = host::file_digest(path, expected.algorithm);
  if (actual == expected.hex) return;
  refuse("source_hash", "Specified {} checksum for {} ({}) does not match actual checksum ({})", expected.algorithm,
         redact_url(origin.source), expected.hex, actual);
}

std::string fetch_existing(Context& context, const Origin& origin, const std::optional<Checksum>& expected) {
  const bool is_salt = origin.source.starts_with("salt://");
  std::optional<std::string> path;
  try {
    path = fetch(context, origin.source, origin.saltenv, {expected, origin.verify_ssl, origin.use_etag});
  } catch (const Error& error) {
    throw SourceMissing(fmt::format("Failed to cache {}: {}", redact_url(origin.source), error.message()));
  }
  if (path && (is_salt || !host::is_directory(*path))) return std::move(*path);
  if (is_salt)
    throw SourceMissing(fmt::format("Source file {} not found in saltenv '{}'", origin.source, origin.saltenv));
  const std::string local = origin.source.substr(origin.source.starts_with("file://") ? 7 : 0);
  throw SourceMissing(fmt::format("Local file source {} {}", local, path ? "is a directory" : "does not exist"));
}

}  // namespace

Origin Origin::with_hash(const Args& args, std::string source, std::string saltenv) {
  return {.source = std::move(source),
          .hash = args["source_hash"],
          .saltenv = std::move(saltenv),
          .hash_name = args.optional_text("source_hash_name"),
          .hash_signature = args["source_hash_sig"],
          .signers = Signers(args)};
}

void Origin::choose(Context& context, const Value& sources) {
  if (!sources.is_sequence()) {
    if (!sources.is_str()) refuse("source", "'source' must be a string or a list, not {}", sources.type_name());
    source = sources.as_str();
    return;
  }
  for (const Value& item : sources.as_list()) {
    const bool has_hash = item.is_dict() && item.as_dict().size() == 1;
    const Value candidate = has_hash ? item.as_dict().begin()->key : item;
    if (!candidate.is_str() || !source_exists(context, candidate.as_str(), saltenv, verify_ssl)) continue;
    source = candidate.as_str();
    if (has_hash && item.as_dict().begin()->value.truthy()) hash = item.as_dict().begin()->value;
    return;
  }
  refuse("source", "none of the specified sources were found");
}

Checksum Origin::checksum(Context& context, std::string_view file_name) const {
  const std::string text = str(hash);
  if (!path::is_absolute(text) && !contains(text, "://")) return parse_checksum(hash);
  const std::optional<std::string> listing = fetch(context, text, saltenv, {.verify_ssl = verify_ssl});
  if (!listing) refuse("source_hash", "Source hash file {} not found", redact_url(text));
  if (hash_signature.truthy()) verify_signature(context, *listing, hash_signature, signers, saltenv, verify_ssl);
  const auto sum = find_checksum(host::read_file(*listing), "", file_name, source, hash_name.value_or(""));
  if (!sum) refuse_hash_format(hash);
  return *sum;
}

std::optional<Checksum> find_checksum(std::string_view listing, std::string_view algorithm, std::string_view file_name,
                                      std::string_view source, std::string_view name) {
  const Regex hexadecimal("(?<![a-z0-9])[a-f0-9]{32,128}(?![a-z0-9])", Regex::kIgnoreCase, Regex::Subject::Bytes);
  const Url url = Url::parse(source);
  const std::string source_name = path::basename(url.path.empty() ? url.host_and_port : url.path);
  std::optional<Checksum> best;
  int best_rank = -1;
  for (const std::string_view padded : split_lines(listing)) {
    const std::string_view line = trim(padded);
    const auto match = hexadecimal.search(line);
    const auto sum = match ? Checksum::from_hex(match->group(0)) : std::nullopt;
    if (!sum || (!algorithm.empty() && sum->algorithm != algorithm)) continue;
    const int rank = is_line_for(line, name, name, " \t*")                                ? 3
                     : is_line_for(line, file_name, path::basename(file_name), " \t*/\\") ? 2
                     : is_line_for(line, source, source_name, " \t*/\\")                  ? 1
                                                                                          : 0;
    if (rank > best_rank) std::tie(best, best_rank) = std::pair(sum, rank);
  }
  return best;
}

std::string obtain(Context& context, const Origin& origin, const std::string& destination) {
  const bool remote = is_remote(origin.source);
  const bool checked = origin.hash.truthy() && !origin.skip_verify && !origin.source.starts_with("salt://");
  if (remote && !checked && !origin.skip_verify && !origin.use_etag) {
    throw SourceMissing(fmt::format(
        "Unable to verify upstream hash of source file {}, please set source_hash or set skip_verify to True",
        redact_url(origin.source)));
  }
  const std::optional<Checksum> expected =
      checked ? std::optional(origin.checksum(context, destination)) : std::nullopt;
  // With nothing to check it by, a download is kept for good, as in Salt.
  std::string path =
      remote && origin.skip_verify && !origin.use_etag ? download_path(context, origin.source, origin.saltenv) : "";
  if (path.empty() || !host::is_file(path)) path = fetch_existing(context, origin, expected);
  if (expected) verify_checksum(*expected, path, origin);
  if (origin.signature.truthy()) {
    verify_signature(context, path, origin.signature, origin.signers, origin.saltenv, origin.verify_ssl);
  }
  return path;
}

Template::Template(const Args& args) : engine(text_if_set(args, "template").value_or("")) {
  if (args.flag("defaults") && !args["defaults"].is_dict()) refuse("defaults", "Defaults must be formed as a dict");
  if (!args["context"].is_none() && !args["context"].is_dict()) refuse("context", "Context must be formed as a dict");
  for (const std::string_view parameter : {"defaults", "context"}) {
    if (args.flag(parameter)) variables.update(args[parameter].as_dict());
  }
}

std::string Template::render(Context& context, SourceRef source, std::string_view saltenv, Dict more_variables) const {
  // A Python template gets them in one dict.
  engine == "py" ? more_variables.set("context", variables) : more_variables.update(variables);
  return context.renderer.render_text(context, engine, std::move(source), std::move(more_variables), saltenv);
}

Body Template::render_file(Context& context, const Origin& origin, const std::string& path, Dict more_variables) const {
  if (engine.empty()) return Body::of_file(path);
  const std::optional<SaltUrl> url = SaltUrl::parse(origin.source, origin.saltenv);
  SourceRef source = url ? context.files->read(url->saltenv, url->path) : nullptr;
  if (!source) source = host::read_source(path);
  if (utf8::is_valid(source->text)) {
    return Body::of_bytes(render(context, std::move(source), origin.saltenv, std::move(more_variables)));
  }
  if (!looks_binary(source->text)) refuse("source", "The template {} is not UTF-8", redact_url(origin.source));
  return Body::of_file(path);
}

}  // namespace brine::file
