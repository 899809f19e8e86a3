// Which Linux this is, under the names that Salt has always given it.
#include <map>

#include "base/regex.h"
#include "grains/groups.h"

namespace brine::grains {
namespace {

struct Alias {
  std::string_view from, to;
};

// By the first ten letters of the name, in lower case, without spaces or a trailing "Linux".
constexpr Alias kShortNames[] = {{"alibabaclo", "Alinux"},
                                 {"almalinux", "AlmaLinux"},
                                 {"almalinuxk", "AlmaLinux"},
                                 {"alt", "ALT"},
                                 {"amazonami", "Amazon"},
                                 {"archarm", "Arch ARM"},
                                 {"astra(orel", "AstraLinuxCE"},
                                 {"astra(smol", "AstraLinuxSE"},
                                 {"cloudlinux", "CloudLinux"},
                                 {"cloudserve", "CloudLinux"},
                                 {"enterprise", "OEL"},
                                 {"fedoraremi", "Fedora"},
                                 {"gentoobase", "Gentoo"},
                                 {"linuxmint", "Mint"},
                                 {"manjarolin", "Manjaro"},
                                 {"neon", "KDE neon"},
                                 {"oracleserv", "OEL"},
                                 {"photon", "VMware Photon OS"},
                                 {"pop!_os", "Pop"},
                                 {"redhatente", "RedHat"},
                                 {"scientific", "ScientificLinux"},
                                 {"sles", "SUSE"},
                                 {"slesexpand", "RES"},
                                 {"univention", "Univention"},
                                 {"void", "Void"}};

// By ID, or else by one of ID_LIKE.
constexpr Alias kFamilies[] = {
    {"debian", "Debian"},   {"ubuntu", "Debian"},    {"rhel", "RedHat"},  {"fedora", "RedHat"},
    {"centos", "RedHat"},   {"amzn", "RedHat"},      {"ol", "RedHat"},    {"photon", "RedHat"},
    {"altlinux", "RedHat"}, {"openEuler", "RedHat"}, {"suse", "Suse"},    {"sles", "Suse"},
    {"opensuse", "Suse"},   {"arch", "Arch"},        {"archarm", "Arch"}, {"gentoo", "Gentoo"}};

std::optional<std::string> translate(std::span<const Alias> aliases, std::string_view name) {
  for (const Alias& alias : aliases) {
    if (alias.from == name) return std::string(alias.to);
  }
  return std::nullopt;
}

// A file of shell assignments, as os-release and lsb-release are.
class ReleaseFile {
 public:
  explicit ReleaseFile(std::string_view text) {
    for (const std::string_view line : split_lines(text)) {
      const Partition assignment = partition(trim(line), "=");
      if (assignment.found) values_[std::string(assignment.before)] = unquote(assignment.after);
    }
  }

  bool has(const std::string& key) const { return values_.contains(key); }
  std::string operator[](const std::string& key) const { return has(key) ? values_.at(key) : ""; }

 private:
  static std::string unquote(std::string_view text) {
    if (text.size() >= 2 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0]) {
      text = text.substr(1, text.size() - 2);
    }
    std::string plain;
    for (size_t i = 0; i < text.size(); ++i) plain += text[i] == '\\' && i + 1 < text.size() ? text[++i] : text[i];
    return plain;
  }

  std::map<std::string, std::string> values_;
};

std::string in_parentheses(std::string_view text) {
  return std::string(partition(partition(text, "(").after, ")").before);
}

std::string short_name(std::string name) {
  for (const std::string_view suffix : {" GNU/Linux", " Linux", "/Linux"}) name = replace_all(name, suffix, "");
  const std::string key = ascii_lower(replace_all(name, " ", "")).substr(0, 10);
  return translate(kShortNames, key).value_or(std::string(trim(name)));
}

std::string family_of(const ReleaseFile& release, const std::string& os) {
  const std::string ids = release["ID"] + " " + release["ID_LIKE"];
  for (const std::string_view id : split_words(ids)) {
    if (const std::optional<std::string> family = translate(kFamilies, id)) return *family;
  }
  return os;
}

struct Identity {
  std::string os, full_name, release, codename;
};

Dict lsb_grains(const ReleaseFile& lsb, const ReleaseFile& release) {
  Dict grains;
  for (const char* field : {"DISTRIB_ID", "DISTRIB_RELEASE", "DISTRIB_CODENAME", "DISTRIB_DESCRIPTION"}) {
    if (!lsb[field].empty()) grains.set("lsb_" + ascii_lower(field), lsb[field]);
  }
  if (grains.contains("lsb_distrib_id")) return grains;
  if (release.has("NAME")) grains.set("lsb_distrib_id", release["NAME"]);
  if (release.has("VERSION_ID")) grains.set("lsb_distrib_release", release["VERSION_ID"]);
  std::string codename = release[release.has("VERSION_CODENAME") ? "VERSION_CODENAME" : "PRETTY_NAME"];
  if ((release["ID"] == "rocky" || release["ID"] == "almalinux") && contains(codename, "(")) {
    codename = in_parentheses(codename);
  }
  if (release.has("PRETTY_NAME") || !codename.empty()) grains.set("lsb_distrib_codename", codename);
  return grains;
}

void adjust_for_suse(Identity& identity, const ReleaseFile& release) {
  const std::string cpe = release["CPE_NAME"];
  if (contains(cpe, ":o:suse:") || contains(cpe, ":/o:suse:") || contains(cpe, "o:opensuse:")) {
    identity.os = "SUSE";
    if (release["NAME"] == "openSUSE Leap") identity.full_name = "Leap";
  }
  const std::string product = release["SUSE_SUPPORT_PRODUCT"];
  if (product.empty()) return;
  identity.release = release["SUSE_SUPPORT_PRODUCT_VERSION"];
  identity.codename = release.has("SUSE_PRETTY_NAME") ? release["SUSE_PRETTY_NAME"] : product + " " + identity.release;
  if (product == "SUSE Linux Micro") identity.full_name = "SL-Micro";
}

Identity identify(const ReleaseFile& release, const Dict& lsb) {
  Identity identity{.full_name = release.has("NAME") ? release["NAME"] : str(lsb.get("lsb_distrib_id", "Linux")),
                    .release = str(lsb.get("lsb_distrib_release", release["VERSION_ID"])),
                    .codename = str(lsb.get("lsb_distrib_codename", ""))};
  identity.os = short_name(identity.full_name);
  if ((identity.codename.empty() && !release.has("VERSION_CODENAME")) || contains(identity.codename, "Red Hat")) {
    identity.codename = in_parentheses(release["VERSION"]);
  }
  // These two keep a release that os-release lacks in a file of their own.
  if (identity.codename.starts_with("CentOS Linux")) {
    const std::string text = read_text("/etc/centos-release").value_or("");
    if (const auto number = Regex(R"(\d+(\.\d+)+)").search(text)) identity.release = number->group(0);
  } else if (identity.release.empty() && release["ID"] == "debian") {
    identity.release = read_text("/etc/debian_version").value_or("");
  }
  adjust_for_suse(identity, release);
  return identity;
}

void add_release_numbers(Dict& grains, const Identity& identity) {
  List parts;
  for (const std::string_view part : split(identity.release, ".")) {
    const std::optional<int64_t> number = is_digits(part) ? parse_int(part) : std::nullopt;
    parts.push_back(number ? Value(*number) : Value(part));
  }
  grains.set("osrelease_info", Value::tuple(parts));
  if (parts[0].is_int()) grains.set("osmajorrelease", parts[0]);
  const std::string& os = identity.os;
  const bool uses_short_name = os == "Debian" || os == "Raspbian" || os == "AlmaLinux";
  const bool uses_whole_release = os == "Ubuntu" || os == "Pop" || os == "NixOS";
  grains.set("osfinger", fmt::format("{}-{}", uses_short_name ? os : identity.full_name,
                                     uses_whole_release ? identity.release : str(parts[0])));
}

}  // namespace

Dict distribution_grains() {
  std::optional<std::string> text = read_text("/etc/os-release");
  if (!text) text = read_text("/usr/lib/os-release");
  const ReleaseFile release(text.value_or(""));
  Dict grains = lsb_grains(ReleaseFile(read_text("/etc/lsb-release").value_or("")), release);
  const Identity identity = identify(release, grains);
  grains.update({{"os", identity.os},
                 {"os_family", family_of(release, identity.os)},
                 {"oscodename", identity.codename},
                 {"osfullname", identity.full_name},
                 {"osrelease", identity.release}});
  if (!identity.release.empty()) add_release_numbers(grains, identity);
  return grains;
}

}  // namespace brine::grains
