// The parameters that the cmd functions and states share. Each record lists them in its own order.
#pragma once

#include "func/params.h"

namespace brine::cmd {

inline constexpr Param kCmd{"cmd", "The command line, or a list of its words."};
inline constexpr Param kCwd{"cwd=None", "Where to run it. By default, the home of the user that it runs as."};
inline constexpr Param kStdin{"stdin=None", "Text for its standard input."};
inline constexpr Param kRunas{"runas=None", "Run it as this user, with the user's login environment."};
inline constexpr Param kGroup{"group=None", "Run it with this primary group."};
inline constexpr Param kShell{"shell=None", "The shell to use. By default, $SHELL or /bin/sh."};
inline constexpr Param kPythonShell{
    "python_shell=None",
    "Run it through the shell. By default only a call from the command line does; templates do not."};
inline constexpr Param kEnv{"env=None", "Variables to set, as a dict or a list of one-entry dicts."};
inline constexpr Param kCleanEnv{"clean_env=False", "Do not pass on Brine's own variables."};
inline constexpr Param kTemplate{"template=None", "Render the command and `cwd`, or a script, with this engine first."};
inline constexpr Param kRstrip{"rstrip=True", "Drop white space from the end of the output."};
inline constexpr Param kUmask{"umask=None", "Its umask, in octal."};
inline constexpr Param kOutputEncoding{"output_encoding=None", "The encoding of its output, if not UTF-8."};
inline constexpr Param kOutputLoglevel{"output_loglevel='debug'",
                                       "The level to log its output at; `quiet` logs nothing."};
inline constexpr Param kLogCallback{"log_callback=None", "A Python function through which its output is logged."};
inline constexpr Param kHideOutput{"hide_output=False", "Leave its output out of the result."};
inline constexpr Param kTimeout{"timeout=None", "Kill it, and whatever it started, after this many seconds."};
inline constexpr Param kResetLocale{"reset_system_locale=True", "Run it in the C locale."};
inline constexpr Param kIgnoreRetcode{"ignore_retcode=False", "Neither log a failure nor count it in the exit status."};
inline constexpr Param kSaltenv{"saltenv=None", "The environment for templates and salt:// sources."};
inline constexpr Param kUseVt{"use_vt=False", "Run it through the shell, with a terminal for its output."};
inline constexpr Param kRedirectStderr{"redirect_stderr=False", "Merge its standard error into its output."};
inline constexpr Param kBg{"bg=False", "Start it and do not wait."};
inline constexpr Param kPassword{"password=None", "Windows only.", Support::NoEffect};
inline constexpr Param kEncodedCmd{"encoded_cmd=False", "Windows only.", Support::NoEffect};
inline constexpr Param kRaiseErr{"raise_err=False", "Fail, instead of returning, if it fails."};
inline constexpr Param kPrependPath{"prepend_path=None", "Folders to put at the front of PATH."};
inline constexpr Param kSuccessRetcodes{"success_retcodes=None", "Further exit statuses that count as 0."};
inline constexpr Param kSuccessStdout{"success_stdout=None", "Texts that mean success if its output has one."};
inline constexpr Param kSuccessStderr{"success_stderr=None", "Texts that mean success if its standard error has one."};
inline constexpr Param kBinds{"binds=None", "Further folders to mount inside the root."};

// Every record takes all of these by keyword.
// clang-format off
inline constexpr Param kOptions[] = {
    kCwd, kStdin, kRunas, kGroup, kShell, kEnv, kCleanEnv, kTemplate, kRstrip, kUmask, kOutputEncoding,
    kOutputLoglevel, kLogCallback, kHideOutput, kTimeout, kResetLocale, kIgnoreRetcode, kSaltenv, kUseVt,
    kRedirectStderr, kBg, kPassword, kEncodedCmd, kPrependPath, kSuccessRetcodes, kSuccessStdout, kSuccessStderr,
    kPythonShell,
    {"stdin_raw_newlines=False", "Do not turn `\\n` in `stdin` into a line break."},
    {"pillarenv=None", "Render with another environment's pillar."},
    {"pillar=None", "Render with this added to the pillar."},
    {"pillar_override=None", "The same as `pillar`."},
    {"__pub_jid=None", "The job's id. Only the command line sets it."},
    {"windows_codepage=65001", "Windows only.", Support::NoEffect}};
// clang-format on

}  // namespace brine::cmd
