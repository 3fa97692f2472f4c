using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Tokenmill.Interop;

// The functions of ort_genai_c.h for images and audio.
internal static unsafe partial class Native
{
    public static NativeHandle NewStringArray(
        string[] texts, [CallerArgumentExpression(nameof(texts))] string? name = null)
    {
        ArgumentNullException.ThrowIfNull(texts, name);
        return NativeHandle.Own(
            OgaCreateStringArrayFromStrings(texts, (nuint)texts.Length, out IntPtr made), made, OgaDestroyStringArray);
    }

    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    private static partial IntPtr OgaCreateStringArrayFromStrings(string[] texts, nuint count, out IntPtr array);
    [LibraryImport(Library)]
    private static partial void OgaDestroyStringArray(IntPtr array);

    [LibraryImport(Library)]
    public static partial IntPtr OgaLoadImages(NativeHandle paths, out IntPtr images);
    [LibraryImport(Library)]
    public static partial IntPtr OgaLoadImagesFromBuffers(byte** buffers, nuint* sizes, nuint count, out IntPtr images);
    [LibraryImport(Library)]
    public static partial void OgaDestroyImages(IntPtr images);

    [LibraryImport(Library)]
    public static partial IntPtr OgaLoadAudios(NativeHandle paths, out IntPtr audios);
    [LibraryImport(Library)]
    public static partial IntPtr OgaLoadAudiosFromBuffers(byte** buffers, nuint* sizes, nuint count, out IntPtr audios);
    [LibraryImport(Library)]
    public static partial void OgaDestroyAudios(IntPtr audios);

    [LibraryImport(Library)]
    public static partial IntPtr OgaCreateMultiModalProcessor(NativeHandle model, out IntPtr processor);
    [LibraryImport(Library)]
    public static partial void OgaDestroyMultiModalProcessor(IntPtr processor);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaProcessorProcessImagesAndAudios(
        NativeHandle processor, string prompt, NativeHandle images, NativeHandle audios, out IntPtr tensors);
    [LibraryImport(Library)]
    public static partial IntPtr OgaProcessorProcessImagesAndAudiosAndPrompts(
        NativeHandle processor, NativeHandle prompts, NativeHandle images, NativeHandle audios, out IntPtr tensors);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaProcessorDecode(
        NativeHandle processor, ReadOnlySpan<int> tokens, nuint count, out string text);
    [LibraryImport(Library)]
    public static partial IntPtr OgaCreateTokenizerStreamFromProcessor(NativeHandle processor, out IntPtr stream);
}
