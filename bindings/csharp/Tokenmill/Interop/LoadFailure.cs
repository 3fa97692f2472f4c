using System.Reflection;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace Tokenmill.Interop;

/// <summary>
/// Says why the native library did not load. The runtime's own message lists a dozen paths that it
/// tried, and the cause is lost among them.
/// </summary>
internal static class LoadFailure
{
    private const string FileName = $"lib{Library}.so";

    // This event comes only after the usual search has failed, and leaves the assembly's one
    // DllImportResolver free for the application.
    public static void Watch() =>
        AssemblyLoadContext.GetLoadContext(typeof(LoadFailure).Assembly)!.ResolvingUnmanagedDll += Explain;

    private static IntPtr Explain(Assembly assembly, string name)
    {
        if (assembly != typeof(LoadFailure).Assembly)
        {
            return IntPtr.Zero;
        }
        if (!OperatingSystem.IsLinux() || RuntimeInformation.ProcessArchitecture != Architecture.X64)
        {
            throw new DllNotFoundException(
                $"Tokenmill has a native library for linux-x64, but none for {RuntimeInformation.RuntimeIdentifier}.");
        }

        string listed = AppContext.GetData("NATIVE_DLL_SEARCH_DIRECTORIES") as string ?? "";
        string? found = listed.Split(Path.PathSeparator, StringSplitOptions.RemoveEmptyEntries)
            .Append(AppContext.BaseDirectory)
            .Select(folder => Path.Combine(folder, FileName))
            .FirstOrDefault(File.Exists);
        try
        {
            return NativeLibrary.Load(found ?? FileName);
        }
        catch (DllNotFoundException error)
        {
            // The last line is the system loader's.
            string cause = error.Message.TrimEnd().Split('\n')[^1];
            string advice = found is null
                ? $"Add the Tokenmill package, or put {FileName} in {AppContext.BaseDirectory} or on LD_LIBRARY_PATH."
                : $"It is at {found}.";
            throw new DllNotFoundException($"Tokenmill's native library could not be loaded: {cause}. {advice}");
        }
    }
}
