// libgit2, which is loaded on first use.
#pragma once

#include <git2.h>
#include <git2/sys/transport.h>

#include "host/library.h"

namespace brine::git {

// NOLINTNEXTLINE(bugprone-macro-parentheses): the parts are stringified.
#define BRINE_GIT_LIBRARY(major, minor) BRINE_GIT_LIBRARY_NAME(major, minor)
#define BRINE_GIT_LIBRARY_NAME(major, minor) "libgit2.so." #major "." #minor

struct Library {
  // Each minor version has its own ABI.
  host::Library library{BRINE_GIT_LIBRARY(LIBGIT2_VER_MAJOR, LIBGIT2_VER_MINOR)};
  BRINE_LOADED(library, git_libgit2_init);
  BRINE_LOADED(library, git_libgit2_opts);
  BRINE_LOADED(library, git_error_last);
  BRINE_LOADED(library, git_error_set_str);
  BRINE_LOADED(library, git_oid_fromstrn);
  BRINE_LOADED(library, git_oid_tostr_s);
  BRINE_LOADED(library, git_odb_open);
  BRINE_LOADED(library, git_odb_free);
  BRINE_LOADED(library, git_odb_read_prefix);
  BRINE_LOADED(library, git_odb_object_data);
  BRINE_LOADED(library, git_odb_object_size);
  BRINE_LOADED(library, git_odb_object_type);
  BRINE_LOADED(library, git_odb_object_free);
  BRINE_LOADED(library, git_repository_init);
  BRINE_LOADED(library, git_remote_create_anonymous);
  BRINE_LOADED(library, git_remote_fetch);
  BRINE_LOADED(library, git_credential_userpass_plaintext_new);
  BRINE_LOADED(library, git_transport_smart);
  BRINE_LOADED(library, git_reference_list);
  BRINE_LOADED(library, git_reference_name_to_id);
  BRINE_LOADED(library, git_object_lookup);
  BRINE_LOADED(library, git_object_peel);
  BRINE_LOADED(library, git_object_id);
  BRINE_LOADED(library, git_revwalk_new);
  BRINE_LOADED(library, git_revwalk_push_glob);
  BRINE_LOADED(library, git_packbuilder_new);
  BRINE_LOADED(library, git_packbuilder_insert_recur);
  BRINE_LOADED(library, git_packbuilder_insert_walk);
  BRINE_LOADED(library, git_packbuilder_write);
  BRINE_LOADED(library, git_packbuilder_name);

  Library() { check(git_libgit2_init()); }

  // Fails with Fault::Command, in the library's words.
  void check(int status) const {
    if (status >= 0) return;
    const git_error* const error = git_error_last();
    fail(Fault::Command, "{}", error ? error->message : "libgit2 failed");
  }
};

inline const Library& libgit2() {
  static const Library instance;
  return instance;
}

}  // namespace brine::git
