using System.Runtime.InteropServices;

namespace Tokenmill.Interop;

// The functions of tokenmill_c.h that save and resume.
internal static partial class Native
{
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillChatSave(NativeHandle chat, string path);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillResumeChat(
        NativeHandle model, string options, NativeHandle adapters, string path, out IntPtr chat);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillGeneratorSave(NativeHandle generator, string path);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillResumeGenerator(
        NativeHandle model, NativeHandle generatorParams, NativeHandle adapters, string path, out IntPtr generator);
}
