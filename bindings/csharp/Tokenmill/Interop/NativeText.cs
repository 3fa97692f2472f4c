using System.Runtime.InteropServices.Marshalling;

namespace Tokenmill.Interop;

/// <summary>Strings as the C API has them: UTF-8, and owned by the caller when they come back.</summary>
[CustomMarshaller(typeof(string), MarshalMode.ManagedToUnmanagedIn, typeof(Argument))]
[CustomMarshaller(typeof(string), MarshalMode.ElementIn, typeof(Argument))]
[CustomMarshaller(typeof(string), MarshalMode.ManagedToUnmanagedOut, typeof(Owned))]
internal static unsafe class NativeText
{
    public static class Argument
    {
        // GenAI's assembly sends null as empty text, and programs rely on it.
        public static byte* ConvertToUnmanaged(string? text) => Utf8StringMarshaller.ConvertToUnmanaged(text ?? "");

        // Unused, but the generator requires it of an array's elements.
        public static string? ConvertToManaged(byte* text) => Utf8StringMarshaller.ConvertToManaged(text);

        public static void Free(byte* text) => Utf8StringMarshaller.Free(text);
    }

    public static class Owned
    {
        public static string ConvertToManaged(byte* text) => Copy(text);

        public static void Free(byte* text) => OgaDestroyString(text);
    }

    /// <summary>Refuses a text that a NUL would cut short.</summary>
    public static string Whole(string text, string name)
    {
        ArgumentNullException.ThrowIfNull(text, name);
        int end = text.IndexOf('\0');
        return end < 0 ? text : throw new ArgumentException($"The text has a NUL at index {end}.", name);
    }

    public static string Copy(byte* text) => Utf8StringMarshaller.ConvertToManaged(text) ?? "";
}
