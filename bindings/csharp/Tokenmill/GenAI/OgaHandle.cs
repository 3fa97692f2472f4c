namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>
/// Shuts the library down when it is disposed. GenAI needs one; here it may be left out, and objects
/// may outlive it.
/// </summary>
public class OgaHandle : IDisposable
{
    private bool _disposed;

    /// <summary>Shuts the library down.</summary>
    public void Dispose()
    {
        Dispose(disposing: true);
        GC.SuppressFinalize(this);
    }

    /// <summary>Shuts the library down. An override must call this.</summary>
    /// <param name="disposing">False when a finalizer calls.</param>
    protected virtual void Dispose(bool disposing)
    {
        if (!_disposed)
        {
            _disposed = true;
            OgaShutdown();
        }
    }
}
