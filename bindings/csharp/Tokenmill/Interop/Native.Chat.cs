using System.Runtime.InteropServices;
using System.Runtime.InteropServices.Marshalling;
using Microsoft.ML.OnnxRuntimeGenAI;

namespace Tokenmill.Interop;

// The functions of tokenmill_c.h.
internal static unsafe partial class Native
{
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillCreateChat(NativeHandle model, string options, out IntPtr chat);
    [LibraryImport(Library)]
    public static partial void TokenmillDestroyChat(IntPtr chat);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillChatSend(
        NativeHandle chat, [MarshalUsing(typeof(Utf8StringMarshaller))] string? text, string options);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillChatSendWithImages(
        NativeHandle chat, string text, NativeHandle images, string options);
    [LibraryImport(Library)]
    public static partial IntPtr TokenmillChatNext(NativeHandle chat, out IntPtr piece);
    [LibraryImport(Library)]
    public static partial void TokenmillChatCancel(NativeHandle chat);
    [LibraryImport(Library)]
    public static partial StopReason TokenmillChatGetStopReason(NativeHandle chat);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillChatGetUsage(NativeHandle chat, string name, out double value);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillChatAddToolResult(NativeHandle chat, string callId, string result);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillChatGetHistory(NativeHandle chat, out string json);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillChatSetHistory(NativeHandle chat, string json);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillChatSetHistoryWithImages(NativeHandle chat, string json, NativeHandle images);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr TokenmillChatSetActiveAdapter(NativeHandle chat, Adapters adapters, string name);
    [LibraryImport(Library)]
    public static partial PieceKind TokenmillPieceGetKind(IntPtr piece);
    [LibraryImport(Library)]
    public static partial byte* TokenmillPieceGetText(IntPtr piece);
    [LibraryImport(Library)]
    public static partial byte* TokenmillPieceGetToolName(IntPtr piece);
    [LibraryImport(Library)]
    public static partial byte* TokenmillPieceGetToolCallId(IntPtr piece);
    [LibraryImport(Library)]
    public static partial byte* TokenmillPieceGetLogprobs(IntPtr piece);
}
