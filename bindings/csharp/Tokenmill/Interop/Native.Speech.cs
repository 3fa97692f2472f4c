using System.Runtime.InteropServices;

namespace Tokenmill.Interop;

// The transcription functions of tokenmill_c.h.
internal static unsafe partial class Native
{
    [LibraryImport(Library)]
    public static partial IntPtr TokenmillCreateTranscriber(NativeHandle model, out IntPtr transcriber);
    [LibraryImport(Library)]
    public static partial void TokenmillDestroyTranscriber(IntPtr transcriber);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillTranscribeFile(
        NativeHandle transcriber, string path, string options, out IntPtr transcription);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillTranscribeBytes(
        NativeHandle transcriber, ReadOnlySpan<byte> bytes, nuint size, string options, out IntPtr transcription);
    [LibraryImport(Library)]
    public static partial void TokenmillDestroyTranscription(IntPtr transcription);
    [LibraryImport(Library)]
    public static partial IntPtr TokenmillTranscriptionNext(NativeHandle transcription, out IntPtr segment);
    [LibraryImport(Library)]
    public static partial void TokenmillTranscriptionCancel(NativeHandle transcription);
    [LibraryImport(Library)]
    public static partial byte* TokenmillTranscriptionGetLanguage(NativeHandle transcription);
    [LibraryImport(Library)]
    public static partial double TokenmillTranscriptionGetPosition(NativeHandle transcription);
    [LibraryImport(Library)]
    public static partial double TokenmillTranscriptionGetDuration(NativeHandle transcription);
    [LibraryImport(Library)]
    public static partial double TokenmillSegmentGetStart(IntPtr segment);
    [LibraryImport(Library)]
    public static partial double TokenmillSegmentGetEnd(IntPtr segment);
    [LibraryImport(Library)]
    public static partial byte* TokenmillSegmentGetText(IntPtr segment);
}
