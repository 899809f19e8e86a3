// What pkg.mod_repo and the pkgrepo states share.
#pragma once

#include "func/context.h"
#include "func/params.h"
#include "modules/pkg/apt_sources.h"

namespace brine::apt {

// The entry that a line of sources.list, or ppa:OWNER/NAME, stands for. Rejects anything else.
Source named_source(const Context& context, const Args& args, const std::string& text);
// That entry as changed by kRepoOptions, once for each type, URI and suite. Rejects options that contradict each other.
std::vector<Source> wanted_sources(const Context& context, const Args& args, const std::string& text);
// The entry that is to become the wanted one, or null. The wanted one takes from it what is to be kept.
const Source* prepare_replacement(const SourceLists& lists, const Args& args, const std::optional<Source>& named,
                                  Source& wanted);

inline constexpr Param kAptKey{"aptkey=True",
                               "Use apt-key, if there is one. Otherwise each key is in a keyring of its own."};
inline constexpr Param kKeyDir{"keydir=None", "The folder of the keyrings. By default, /etc/apt/keyrings."};
inline constexpr Param kBaseDir{"basedir=None", "For dnf: the folders of the *.repo files."};

inline constexpr Param kRepoOptions[] = {
    {"file=None", "For apt: the list to keep it in. One that ends in .sources is in the deb822 format."},
    {"dist=None", "For apt: the suite, instead of that in the entry."},
    {"comps=None", "For apt: the components, separated by commas, instead of those in the entry."},
    {"architectures=None", "For apt: the architectures, separated by commas."},
    {"signedby=None", "For apt: the keyring, as for signed-by in the entry."},
    {"trusted=None", "For apt: whether to use it without checking signatures."},
    {"enabled=None", "Whether it is used."},
    {"disabled=None", "The opposite of `enabled`."},
    {"comments=None", "Text to keep beside the entry."},
    {"clean_file=False", "For apt: remove everything else from `file`."},
    {"key_url=None", "For apt: the path or URL of its signing key."},
    {"key_text=None", "For apt: the signing key itself, armoured."},
    {"keyid=None", "For apt: the ID of a signing key, or a list of them, to get from `keyserver`."},
    {"keyserver=None", "For apt: the server to ask for `keyid`."},
    kAptKey,
    {"refresh=True", "For apt: refresh the package lists after a change. For zypper: do so before each use."},
    {"refresh_db=None", "For apt: an older name for `refresh`."},
    {"consolidate=False", "For apt: merge entries that differ only in their components, whenever one is written."},
    {"ppa_auth=None", "The user:password for a private PPA."},
    {"uri=None", "For apt: the URI, instead of that in the entry."},
    {"uris=None", "For apt: several URIs."},
    {"suites=None", "For apt: several suites."},
    {"types=None", "For apt: several types: deb and deb-src."},
    {"humanname=None", "For dnf and zypper: its description."},
    {"gpgcheck=None", "For dnf and zypper: whether packages must be signed."},
    {"gpgkey=None", "For dnf and zypper: the URLs of its keys."}};

}  // namespace brine::apt
