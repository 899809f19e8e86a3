// What pkg.mod_repo and the pkgrepo states share.
#pragma once

#include "func/params.h"
#include "modules/pkg/apt_sources.h"

namespace brine::apt {

// The entry that an argument spells. Rejects anything else.
Source named_source(const Args& args, std::string_view parameter);
// That entry, as changed by kRepoOptions. Rejects options that contradict each other.
Source wanted_source(const Args& args, std::string_view parameter);
// The entry that is to become the wanted one, or null.
const Source* current_source(const SourceLists& lists, const Source& named, const Source& wanted);

inline constexpr Param kRepoOptions[] = {
    {"file=None", "The list to keep it in. One that ends in .sources is in the deb822 format."},
    {"dist=None", "The suite, instead of that in the entry."},
    {"comps=None", "The components, separated by commas, instead of those in the entry."},
    {"architectures=None", "The architectures, separated by commas."},
    {"signedby=None", "The keyring, as for signed-by in the entry."},
    {"trusted=None", "Whether to use it without checking signatures."},
    {"enabled=None", "Whether apt uses it."},
    {"disabled=None", "The opposite of `enabled`."},
    {"comments=None", "Text to keep beside the entry."},
    {"clean_file=False", "Remove everything else from `file`."},
    {"key_url=None", "The path or URL of its signing key."},
    {"key_text=None", "The signing key itself, armoured."},
    {"keyid=None", "The ID of a signing key, or a list of them, to get from `keyserver`."},
    {"keyserver=None", "The server to ask for `keyid`."},
    {"aptkey=True", "Give the key to apt-key, if there is one. Otherwise it goes to the signed-by keyring."},
    {"refresh=True", "Refresh the package lists after a change."},
    {"refresh_db=None", "An older name for `refresh`."},
    {"consolidate=False", "Merge duplicate entries.", Support::Refused},
    {"ppa_auth=None", "The credentials for a private PPA.", Support::Refused},
    {"uri=None", "The URI, instead of that in the entry.", Support::Refused},
    {"uris=None", "Several URIs for a deb822 stanza.", Support::Refused},
    {"suites=None", "Several suites for a deb822 stanza.", Support::Refused},
    {"types=None", "Several types for a deb822 stanza.", Support::Refused},
    {"humanname=None", "Not for apt.", Support::NoEffect},
    {"gpgcheck=None", "Not for apt.", Support::NoEffect},
    {"gpgkey=None", "Not for apt.", Support::NoEffect}};

}  // namespace brine::apt
