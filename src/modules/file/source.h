// Where a file's contents come from: lists of sources, their hashes, and templates.
#pragma once

#include "modules/file/body.h"
#include "modules/file/fetch.h"
#include "modules/file/signature.h"

namespace brine::file {

struct Origin {
  std::string source;
  Value hash;  // A hash, TYPE=HASH, or the source of a file of hashes. Falsy if none was given.
  std::string saltenv;
  std::optional<std::string> hash_name;  // Which line of a file of hashes to use.
  bool skip_verify = false;
  bool verify_ssl = true;
  bool use_etag = false;
  Value signature, hash_signature;
  Signers signers;

  // With the arguments source_hash, source_hash_name and source_hash_sig, and those of Signers.
  static Origin with_hash(const Args& args, std::string source, std::string saltenv);

  // Sets `source` from one source, or from the first in a list that exists. An item may be {source: hash}.
  void choose(Context& context, const Value& sources);
  // The sum that `hash` stands for. `file_name` helps to find it in a file of hashes.
  Checksum checksum(Context& context, std::string_view file_name) const;
};

// The line for `name` if there is one, else for the file, else for the source, else the first that holds a hash.
std::optional<Checksum> find_checksum(std::string_view listing, std::string_view algorithm, std::string_view file_name,
                                      std::string_view source, std::string_view name);

// Thrown where Salt says less in a dry run than in a real one.
struct SourceMissing : Error {
  explicit SourceMissing(std::string message) : Error(Error(Fault::Command, std::move(message)).blame("source")) {}
};

// A readable path, with its hash and signature checked. `destination` is the file that it is meant for.
std::string obtain(Context& context, const Origin& origin, const std::string& destination);

struct Template {
  Template() = default;
  // From the arguments template, defaults and context.
  explicit Template(const Args& args);

  explicit operator bool() const { return !engine.empty(); }
  std::string render(Context& context, SourceRef source, std::string_view saltenv, Dict more_variables = {}) const;
  // `path` is where the source was found. A binary file, or any file if there is no engine, passes through.
  Body render_file(Context& context, const Origin& origin, const std::string& path, Dict more_variables = {}) const;

  std::string engine;
  Dict variables;  // These win over the others.
};

}  // namespace brine::file
