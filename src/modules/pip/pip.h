// What the pip functions share with the pip and virtualenv states.
#pragma once

#include "func/registry.h"
#include "modules/user_tool.h"

namespace brine::pip {

// Versions by normalized name, from the *.dist-info folders in one folder. Nullopt if it has older kinds of metadata.
std::optional<Dict> distributions_in(const std::string& folder);
// The site-packages folder of a virtualenv that sees no other.
std::optional<std::string> isolated_site_packages(const std::string& virtualenv);

// Why `use_wheel` or `no_use_wheel` cannot be had of the pip in `bin_env`, if they are set.
std::optional<Outcome> refuse_wheel_options(Context& context, const Args& args, const Value& bin_env);

// From what pip.install returns.
inline bool succeeded(const Value& report) { return report.as_dict().get("retcode", 1) == 0; }
inline bool installed_something(const Value& report) {
  return contains(str(report.as_dict().get("stdout")), "Successfully installed");
}

inline constexpr Param kRequirements{"requirements=None", "Requirements files, as paths or salt:// URLs."};
inline constexpr Param kBinEnv{
    "bin_env=None", "A virtualenv, a pip or a python. By default, a folder that only Brine's own Python modules see."};
inline constexpr Param kUseWheel{"use_wheel=False", "Only for pip before 10."};
inline constexpr Param kNoUseWheel{"no_use_wheel=False", "Only for pip before 10."};
inline constexpr Param kLog{"log=None", "A file for pip's full log."};
inline constexpr Param kProxy{"proxy=None", "A proxy's URL. By default, that of `proxy_host`; False for none."};
inline constexpr Param kTimeout{"timeout=None", "How many seconds to wait on a socket."};
inline constexpr Param kEditable{"editable=None", "Projects to install in development mode."};
inline constexpr Param kFindLinks{"find_links=None", "Folders or pages that hold package files."};
inline constexpr Param kIndexUrl{"index_url=None", "The package index."};
inline constexpr Param kExtraIndexUrl{"extra_index_url=None", "A further index."};
inline constexpr Param kNoIndex{"no_index=False", "Use only `find_links`."};
inline constexpr Param kMirrors{"mirrors=None", "Only for pip before 7."};
inline constexpr Param kBuild{"build=None", "Only for pip before 21.3: the folder to build in."};
inline constexpr Param kTarget{"target=None", "Install into this folder."};
inline constexpr Param kDownload{"download=None", "Only for pip before 10: download into this folder instead."};
inline constexpr Param kDownloadCache{"download_cache=None", "An older name for `cache_dir`."};
inline constexpr Param kSource{"source=None", "The folder to check `editable` projects out into."};
inline constexpr Param kUpgrade{"upgrade=False", "Install the newest versions."};
inline constexpr Param kForceReinstall{"force_reinstall=False", "Install again what is up to date."};
inline constexpr Param kIgnoreInstalled{"ignore_installed=False", "Install over what is there."};
inline constexpr Param kExistsAction{"exists_action=None", "If a path exists: s(witch), i(gnore), w(ipe) or b(ackup)."};
inline constexpr Param kNoDeps{"no_deps=False", "Leave dependencies out."};
inline constexpr Param kNoInstall{"no_install=False", "Only for pip before 7."};
inline constexpr Param kNoDownload{"no_download=False", "Only for pip before 7."};
inline constexpr Param kGlobalOptions{"global_options=None", "Options for setup.py, before its command."};
inline constexpr Param kInstallOptions{"install_options=None",
                                       "Only for pip before 23.1: options for setup.py install."};
inline constexpr Param kUser{"user=None", "Run it as this user."};
inline constexpr Param kCwd{"cwd=None", "Run it in this folder."};
inline constexpr Param kPreReleases{"pre_releases=False", "Allow versions that are not final."};
inline constexpr Param kCert{"cert=None", "A bundle of CA certificates."};
inline constexpr Param kAllowAllExternal{"allow_all_external=False", "Only for pip before 10."};
inline constexpr Param kAllowExternal{"allow_external=None", "Only for pip before 10."};
inline constexpr Param kAllowUnverified{"allow_unverified=None", "Only for pip before 10."};
inline constexpr Param kDependencyLinks{"process_dependency_links=False", "Only for pip before 19."};
inline constexpr Param kEnvVars{"env_vars=None", "Variables for pip and what it builds."};
inline constexpr Param kEnv{"env=None", "The same as `env_vars`."};
inline constexpr Param kUseVt{"use_vt=False", "Only shows the output as it comes.", Support::NoEffect};
inline constexpr Param kTrustedHost{"trusted_host=None", "Hosts to use without valid HTTPS."};
inline constexpr Param kNoCacheDir{"no_cache_dir=False", "Use no cache."};
inline constexpr Param kCacheDir{"cache_dir=None", "The folder for pip's cache."};
inline constexpr Param kNoBinary{"no_binary=None", "Packages to build from source, or `:all:`."};
inline constexpr Param kExtraArgs{"extra_args=None", "Further words for pip, each text or `option: value`."};

// Those of virtualenv.create that virtualenv.managed has too.
inline constexpr Param kVenvBin{
    "venv_bin=None", "virtualenv, a python to run venv with, or `venv`. By default, virtualenv if there is one."};
inline constexpr Param kSystemSitePackages{"system_site_packages=False", "Let it see the system's packages."};
inline constexpr Param kDistribute{"distribute=False", "setuptools has taken its place.", Support::NoEffect};
inline constexpr Param kClear{"clear=False", "Empty it first."};
inline constexpr Param kPython{"python=None", "The interpreter to base it on."};
inline constexpr Param kExtraSearchDir{"extra_search_dir=None", "Folders with wheels of pip and setuptools."};
inline constexpr Param kNeverDownload{"never_download=None", "If False, fetch the newest pip and setuptools."};
inline constexpr Param kPrompt{"prompt=None", "What a shell's prompt shows while it is active."};

}  // namespace brine::pip
