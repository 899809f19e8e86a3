// What the selinux functions share with their states.
#pragma once

#include "func/context.h"
#include "func/params.h"

namespace brine::selinux {

inline constexpr Param kFileSpec{"name", "A regular expression for paths, such as /srv/www(/.*)?."};
inline constexpr Param kAnyType{"sel_type=None", "The SELinux type."};
inline constexpr Param kUser{"sel_user=None", "The SELinux user."};
inline constexpr Param kLevel{"sel_level=None", "The MLS range."};
inline constexpr Param kPortName{"name", "The protocol and port, such as tcp/8080 or udp/5000-5010."};
inline constexpr Param kProtocol{"protocol=None", "The protocol, if `name` does not give it."};
inline constexpr Param kPort{"port=None", "The port or range, if `name` does not give it."};
inline constexpr Param kPortRange{"sel_range=None", kLevel.doc};
inline constexpr Param kRelabelParams[] = {{"name", "The path."}, {"recursive=False", "Also all that is below it."}};

// Whether the policy store holds this very file as the module of that name.
bool is_installed(Context& context, const std::string& name, const std::string& source);

}  // namespace brine::selinux
