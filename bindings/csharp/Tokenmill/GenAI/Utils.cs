namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>Settings of the whole process.</summary>
public class Utils
{
    /// <summary>Sets a switch of the log, which is silent until <c>enabled</c> is set.</summary>
    public static void SetLogBool(string name, bool value) => Check(OgaSetLogBool(name, value));

    /// <summary>Sets the log's <c>filename</c>. Null or empty means standard error.</summary>
    public static void SetLogString(string name, string? value) => Check(OgaSetLogString(name, value));

    /// <summary>Picks the card of later CUDA models that have no <c>device_id</c>. Fails if it is unusable.</summary>
    public static void SetCurrentGpuDeviceId(int device_id) => Check(OgaSetCurrentGpuDeviceId(device_id));

    /// <inheritdoc cref="SetCurrentGpuDeviceId(int)"/>
    public static void SetCurrentGpuDeviceId(int deviceId, DocumentedNames _ = default) =>
        SetCurrentGpuDeviceId(device_id: deviceId);

    /// <summary>Gets that card, at first 0. Fails if it is unusable.</summary>
    public static int GetCurrentGpuDeviceId() => Checked(OgaGetCurrentGpuDeviceId(out int id), id);

    /// <summary>Does nothing: Tokenmill has no telemetry.</summary>
    public static void EnableTelemetryEvents() => OgaSetTelemetryEnabled(true);

    /// <summary>Does nothing: Tokenmill has no telemetry.</summary>
    public static void DisableTelemetryEvents() => OgaSetTelemetryEnabled(false);
}
